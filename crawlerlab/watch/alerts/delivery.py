"""Delivers the outbox. Each channel goes at its own pace and fails on its own.

An alert is marked as sent after the service accepted it. A crash between the two repeats it.
"""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from crawlerlab.watch.alerts.channels import Channel
from crawlerlab.watch.alerts.messages import compose, portions
from crawlerlab.watch.store.events import Outbox, PendingAlert

logger = logging.getLogger(__name__)

RETRY_PAUSE_SECONDS = 1.0
_SUSPECT_AFTER_ATTEMPTS = 3
_FAILURES_PER_SWEEP = 5
_SINGLE_ALERTS_PER_CHECK = 10


class Delivery:
    def __init__(
        self, outbox: Outbox, channels: Sequence[Channel], digests: set[int], network: str
    ) -> None:
        """`digests` holds the ids of the watches whose alerts are sent as a digest."""
        self.sent = 0
        self._outbox = outbox
        self._channels = channels
        self._digests = digests
        self._network = network

    async def deliver(self) -> None:
        if backlogs := self._outbox.backlogs():
            waiting = [c for c in self._channels if self._outbox.key(c) in backlogs]
            await asyncio.gather(*map(self._drain, waiting))

    async def _drain(self, channel: Channel) -> None:
        failures = 0
        for batch in self._batchs(channel):
            is_suspect = batch[0].attempts >= _SUSPECT_AFTER_ATTEMPTS
            if is_suspect and failures >= _FAILURES_PER_SWEEP:
                continue
            error = await self._send(channel, batch)
            if error and not batch[0].attempts:
                await asyncio.sleep(RETRY_PAUSE_SECONDS)
                error = await self._send(channel, batch)
            self._outbox.settle(channel, batch, time.time(), error)
            if not error:
                self.sent += 1
                continue
            logger.warning("An alert for %s stays pending: %s.", channel.service_name, error)
            failures += 1
            # Stopping keeps the order through an outage. But messages that a service always
            # refuses must not hold back the rest for ever.
            if not is_suspect:
                return

    async def _send(self, channel: Channel, batch: list[PendingAlert]) -> str | None:
        message = compose([alert.event for alert in batch], channel.most_characters)
        return await asyncio.to_thread(
            channel.send, message.title, message.body, tone=message.tone, network=self._network
        )

    def _batchs(self, channel: Channel) -> list[list[PendingAlert]]:
        """Group due alerts into messages: a digest, added or removed pages, or many changes."""
        alerts = self._outbox.due(channel, time.time())
        per_check = Counter((a.event.watch_id, a.event.at, a.event.kind) for a in alerts)
        groups: defaultdict[Hashable, list[PendingAlert]] = defaultdict(list)
        for alert in alerts:
            event = alert.event
            check = (event.watch_id, event.at, event.kind)
            if event.watch_id in self._digests:
                groups["digest"].append(alert)
            elif event.kind != "changed" or per_check[check] > _SINGLE_ALERTS_PER_CHECK:
                groups[check].append(alert)
            else:
                groups[event.id].append(alert)
        return [
            group[portion]
            for group in groups.values()
            for portion in portions([alert.event for alert in group], channel.most_characters)
        ]
