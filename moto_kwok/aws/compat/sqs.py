"""Keep moto's SQS quick and safe with thousands of events queued. It counts every message on each call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from moto.core.utils import unix_time_millis
from moto.sqs.models import Message, Queue, SQSBackend

from moto_kwok.aws.compat.patches import Patches

_MAX_DELETED_HANDLES = 20_000  # moto remembers them, so that deleting twice is no error


def attach(patches: Patches) -> None:
    patches.replace(Queue, "messages", property(_visible_messages))
    patches.replace(SQSBackend, "is_message_valid_based_on_retention_period", _is_retained)
    patches.wrap(Queue, "delete_message", _delete_message)


def send(backend: Any, queue_name: str, message_id: str, body: str, group_id: str | None) -> None:
    queue = backend.get_queue(queue_name)
    with queue._messages_lock:  # moto keeps expired messages, so a queue that nobody reads would only grow
        while queue._messages and not _is_retained(backend, queue_name, queue._messages[0]):
            queue._pending_messages.discard(queue._messages.pop(0))
    if queue.fifo_queue:
        backend.send_message(queue_name, body, group_id=group_id)
        return
    message = Message(message_id, body)
    message.mark_sent(queue.delay_seconds)
    queue.add_message(message)


def _visible_messages(queue: Any) -> list[Any]:
    now = unix_time_millis()
    return [message for message in queue._messages if message.visible_at < now >= message.delayed_until]


def _is_retained(backend: Any, queue_name: str, message: Any) -> bool:
    retention_millis = 1000 * backend.get_queue(queue_name).message_retention_period
    return bool(message.sent_timestamp + retention_millis > unix_time_millis())


def _delete_message(stock: Callable[[Any, str], None], queue: Any, receipt_handle: str) -> None:
    """Under the lock: moto replaces the list without it, which loses a message sent meanwhile."""
    with queue._messages_lock:
        if len(queue.deleted_messages) > _MAX_DELETED_HANDLES:
            queue.deleted_messages.clear()
        messages = queue._messages
        position = next(
            (n for n, message in enumerate(messages) if message.had_receipt_handle(receipt_handle)), None
        )
        if position is None:
            return stock(queue, receipt_handle)
        message = messages.pop(position)
        queue._pending_messages.discard(message)
        queue.deleted_messages.update(message.all_receipt_handles)
