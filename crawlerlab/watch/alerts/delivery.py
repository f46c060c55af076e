"""Delivers the outbox. Each channel goes at its own pace and fails on its own.

An alert is marked as sent after the service accepted it. A crash between the two repeats it.
"""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from crawlerlab.watch.alerts.channels import AlertChannel
from crawlerlab.watch.alerts.messages import compose, portions
from crawlerlab.watch.store.events import Outbox, PendingAlert

logger = logging.getLogger(__name__)

RETRY_PAUSE_SECONDS = 1.0
_SUSPECT_AFTER_ATTEMPTS = 3
_FAILURES_PER_SWEEP = 5
_SINGLE_ALERTS_PER_CHECK = 10


@dataclass
class Delivery:
    """Sends the alerts that are due during one sweep, and counts the messages."""

    outbox: Outbox
    channels: Sequence[AlertChannel]
    digests: set[int]
    """These are the ids of the watches whose alerts are sent as a digest."""
    network: str
    sent: int = 0

    async def deliver(self) -> None:
        if backlogs := self.outbox.backlogs():
            waiting = [c for c in self.channels if self.outbox.key(c) in backlogs]
            await asyncio.gather(*map(self._drain, waiting))

    async def _drain(self, channel: AlertChannel) -> None:
        failures = 0
        for batch in self._batches(channel):
            is_suspect = batch[0].attempts >= _SUSPECT_AFTER_ATTEMPTS
            if is_suspect and failures >= _FAILURES_PER_SWEEP:
                continue
            error = await self._send(channel, batch)
            if error and not batch[0].attempts:
                await asyncio.sleep(RETRY_PAUSE_SECONDS)
                error = await self._send(channel, batch)
            self.outbox.settle(channel, batch, time.time(), error)
            if not error:
                self.sent += 1
                continue
            logger.warning("An alert for %s stays pending: %s.", channel.service_name, error)
            failures += 1
            # Stopping keeps the order through an outage. But messages that a service always
            # refuses must not hold back the rest for ever.
            if not is_suspect:
                return

    async def _send(self, channel: AlertChannel, batch: list[PendingAlert]) -> str | None:
        message = compose(batch, channel.most_characters)
        return await asyncio.to_thread(channel.send, *message, network=self.network)

    def _batches(self, channel: AlertChannel) -> list[list[PendingAlert]]:
        """Group due alerts into messages: a digest, added or removed pages, or many changes."""
        alerts = self.outbox.due(channel, time.time())
        per_check = Counter((a.watch_id, a.at, a.kind) for a in alerts)
        groups: defaultdict[Hashable, list[PendingAlert]] = defaultdict(list)
        for alert in alerts:
            check = (alert.watch_id, alert.at, alert.kind)
            if alert.watch_id in self.digests:
                groups["digest"].append(alert)
            elif alert.kind != "changed" or per_check[check] > _SINGLE_ALERTS_PER_CHECK:
                groups[check].append(alert)
            else:
                groups[alert.id].append(alert)
        return [b for group in groups.values() for b in portions(group, channel.most_characters)]
