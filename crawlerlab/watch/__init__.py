"""Watches pages and sites for changes that matter. It is internal: use it through the commands.

A `sweep` takes the watches of a `watchlist` that the `schedule` finds due. Each is fetched and
judged (`pages`, `sites`): `content` reduces a response to what counts, and `diff` compares that
with the last version reported. The `store` commits a change together with its pending `alerts`.
"""
