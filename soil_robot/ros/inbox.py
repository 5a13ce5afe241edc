"""A node's subscriptions to the raw topics, each counted for its diagnostics."""

import copy
from collections.abc import Callable
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from soil_robot.bags import cdr, topics
from soil_robot.core.errors import InputError
from soil_robot.ros import qos
from soil_robot.ros.health import Health, Stream
from soil_robot.ros.interfaces import interface

Callback = Callable[[cdr.Raw], None]


class Inbox:
    def __init__(self, node: Node, health: Health, warn: Callable[[str], None]) -> None:
        self._node, self._streams, self._warn = node, health.streams, warn
        self._subscriptions: dict[str, Subscription] = {}

    def __contains__(self, topic: str) -> bool:
        return topic in self._subscriptions

    def listen(
        self, topic: str, callback: Callback, profile: QoSProfile = qos.LOSSLESS, *, expected: bool = True
    ) -> None:
        """An InputError from `callback` costs that message, and shows in diagnostics."""
        stream = self._streams.setdefault(topic, Stream(expected))

        def on_message(data: bytes, info: dict[str, Any]) -> None:
            stamp_ns = now_ns = self._node.get_clock().now().nanoseconds
            try:
                raw = cdr.received(topic, data, now_ns)
                stamp_ns = raw.stamp_ns
                callback(raw)
            except InputError as error:
                stream.dropped += 1
                self._warn(f"{topic}: {error}")
            stream.count(now_ns - stamp_ns, info["publication_sequence_number"] or 0)

        def on_incompatible(event: Any) -> None:
            """A subscription hears nothing from a publisher that offers less, as many drivers do."""
            relaxed = copy.copy(profile)
            relaxed.durability = DurabilityPolicy.VOLATILE
            if event.last_policy_kind == QoSPolicyKind.RELIABILITY:
                relaxed.reliability = ReliabilityPolicy.BEST_EFFORT
            if relaxed != profile:
                stream.sequence = 0
                self.listen(topic, callback, relaxed)

        if old := self._subscriptions.get(topic):
            self._node.destroy_subscription(old)
        handler: Callable[..., None] = on_message  # rclpy's annotations leave out the form with `info`.
        events = SubscriptionEventCallbacks(incompatible_qos=on_incompatible, use_default_callbacks=False)
        self._subscriptions[topic] = self._node.create_subscription(
            interface(topics.TYPES[topic]), topic, handler, profile, raw=True, event_callbacks=events
        )

    def listen_to_camera(self, camera: str, callback: Callback, profile: QoSProfile) -> None:
        """To whichever of its raw and compressed topics is published; to the raw one alone if both are."""
        plain, compressed = topics.image_topic(camera), topics.compressed_topic(camera)

        def on_plain(raw: cdr.Raw) -> None:
            self._forget(compressed)
            callback(raw)

        def on_compressed(raw: cdr.Raw) -> None:
            self._streams[plain].expected = False
            callback(raw)

        self.listen(plain, on_plain, profile)
        self.listen(compressed, on_compressed, profile, expected=False)

    def forget_camera(self, camera: str) -> None:
        self._forget(topics.image_topic(camera))
        self._forget(topics.compressed_topic(camera))

    def close(self) -> None:
        for topic in list(self._subscriptions):
            self._forget(topic)

    def handled(self) -> dict[str, int]:
        """By topic, the publication number of the last message."""
        return {topic: self._streams[topic].sequence for topic in self._subscriptions}

    def count_publishers(self) -> None:
        for topic, subscription in self._subscriptions.items():
            self._streams[topic].one_publisher = self._node.count_publishers(subscription.topic_name) <= 1

    def _forget(self, topic: str) -> None:
        if subscription := self._subscriptions.pop(topic, None):
            self._node.destroy_subscription(subscription)
            del self._streams[topic]
