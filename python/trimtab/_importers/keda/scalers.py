"""Which key of a trigger's metadata holds its target, for each type of trigger. From KEDA's `pkg/scalers`."""

from typing import NamedTuple

from ..._fields import Fields


class Scaler(NamedTuple):
    # Empty if the target is always `default`.
    target: str
    default: float | None
    # Empty if any reading above 0 activates.
    activation: str
    # What the reading is, where the type says, such as `backlog` or `rate`.
    measures: str | None = None
    # Whether KEDA parses both keys as integers.
    whole: bool = False
    default_activation: float = 0


def _usual(target: str, default: float | None = None, measures: str | None = None, *, whole: bool = False) -> Scaler:
    return Scaler(target, default, f"activation{target[0].upper()}{target[1:]}", measures, whole)


def _queue(target: str, default: float | None) -> Scaler:
    return _usual(target, default, "backlog", whole=True)


_REDIS = ("redis", "redis-cluster", "redis-sentinel")
_TYPES_BY_SCALER = {
    _usual("threshold"): "azure-data-explorer azure-log-analytics dynatrace loki new-relic openstack-metric "
    "predictkube prometheus sumologic",
    _usual("threshold", 100): "graphite",
    _usual("thresholdValue"): "influxdb",
    _usual("targetValue"): "azure-app-insights azure-monitor elastic-forecast elasticsearch kubernetes-resource "
    "metrics-api mssql opensearch splunk-observability",
    _usual("targetValue", 5): "gcp-stackdriver",
    _usual("targetValue", whole=True): "aws-dynamodb",
    Scaler("targetValue", None, "activationValue"): "solarwinds",
    Scaler("targetValue", None, "activationValue", whole=True): "splunk",
    Scaler("targetValue", 5, "activationValue"): "gcp-spanner",
    _usual("targetMetricValue"): "aws-cloudwatch huawei-cloudeye",
    _usual("targetQueryValue"): "clickhouse postgresql solr",
    _usual("targetQueryValue", whole=True): "cassandra",
    _usual("queryValue"): "arangodb mongodb mysql",
    _usual("queryValue", whole=True): "couchdb",
    _usual("value"): "etcd kubernetes-workload",
    _usual("value", None, "backlog"): "beanstalkd",
    _usual("value", 100, "backlog"): "gcp-cloudtasks",
    _usual("shardCount", 2, "other", whole=True): "aws-dynamodb-streams aws-kinesis-stream",
    _queue("lagThreshold", 10): "apache-kafka kafka liiklus nats-jetstream stan",
    _queue("queueLength", 5): "aws-sqs-queue azure-queue",
    _queue("queueLength", 10)._replace(default_activation=10): "artemis-queue",
    _queue("listLength", 5): " ".join(_REDIS),
    _queue("targetQueueSize", 10): "activemq",
    _queue("targetQueueSize", 5): "temporal",
    _queue("messageCount", 5): "azure-servicebus",
    _queue("unprocessedEventThreshold", 64): "azure-eventhub",
    _queue("blobCount", 5): "azure-blob",
    _queue("targetPipelinesQueueLength", 1): "azure-pipelines",
    _queue("targetObjectCount", 100): "gcp-storage",
    _queue("objectCount", 2): "openstack-swift",
    _queue("queueDepth", 20): "ibmmq",
    _queue("depthThreshold", 10): "nsq",
    _queue("msgBacklogThreshold", 10): "pulsar",
    Scaler("targetWorkflowQueueLength", 1, "", "backlog", whole=True): "github-runner",
    Scaler("", 1, "", "backlog"): "forgejo-runner",
    Scaler("", 1, "activationThreshold", "backlog", whole=True): "selenium-grid",
}
_SCALERS = {kind: scaler for scaler, kinds in _TYPES_BY_SCALER.items() for kind in kinds.split()}
# These have a metric for each of their targets that is set.
_SEVERAL = {
    "solace-event-queue": [
        _queue("messageCountTarget", None),
        _queue("messageSpoolUsageTarget", None),
        _usual("messageReceiveRateTarget", None, "rate", whole=True),
    ],
    "solace-direct-messaging": [
        _usual(f"aggregatedClient{average}Tx{unit}RateTarget", None, "rate", whole=True)
        for unit in ("Msg", "Byte")
        for average in ("", "Average")
    ],
}
# A server of the user's own gives their targets.
EXTERNAL = ("external", "external-push")
TYPES = (
    *(*_SCALERS, *_SEVERAL, *EXTERNAL, *(f"{kind}-streams" for kind in _REDIS)),
    *("cpu", "cron", "datadog", "gcp-pubsub", "memory", "rabbitmq"),
)
# For these, a setting that names no trigger yields to the file's own value. For any other type, it replaces that.
_FILE_FIRST = (
    *("prometheus", "kafka", "apache-kafka", "nats-jetstream", "aws-sqs-queue", "azure-queue", "aws-cloudwatch"),
    *("azure-servicebus", "azure-eventhub", "metrics-api", "postgresql", "kubernetes-workload", "rabbitmq"),
    *("gcp-pubsub", "datadog"),
)
# A key that makes KEDA refuse the trigger, the release since which it does, and what replaces it.
REMOVED_KEYS = {
    **dict.fromkeys(("cpu", "memory"), ("type", "2.18", "the trigger's metricType")),
    "gcp-pubsub": ("subscriptionSize", "2.20", "mode and value"),
    "huawei-cloudeye": ("minMetricValue", "2.20", "activationTargetMetricValue"),
    "influxdb": ("authToken", "2.20", "authTokenFromEnv or an authenticationRef"),
}
_RABBITMQ_MODES = {
    "QueueLength": "backlog",
    "MessageRate": "rate",
    "DeliverGetRate": "served",
    "PublishedToDeliveredRatio": None,
    "ExpectedQueueConsumptionTime": "wait",
}

# Types whose metric KEDA caps by a count of partitions that only the broker knows.
PARTITIONED = ("kafka", "apache-kafka", "azure-eventhub")

# Keys that change what KEDA reads from the source, where here the host gives the reading.
SHAPES_THE_READING = (
    *("scaleOnInFlight", "scaleOnDelayed", "excludeUnacknowledged", "queueLengthStrategy", "excludePersistentLag"),
    *("scaleToZeroOnInvalidOffset", "metricUnavailableValue", "minMetricValue", "valueIfNull", "ignoreNullValues"),
)


def prefers_the_file(kind: str) -> bool:
    return kind in _FILE_FIRST or kind.removesuffix("-streams") in _REDIS


def scalers_for(kind: str, metadata: Fields) -> list[Scaler]:
    """One for each of the trigger's metrics, or none if the type does not say."""
    if kind in _SEVERAL:
        stated = [each for each in _SEVERAL[kind] if metadata.get(each.target) not in (None, "", 0, "0")]
        return stated or _SEVERAL[kind][:1]
    scaler = scaler_for(kind, metadata)
    return [scaler] if scaler else []


def scaler_for(kind: str, metadata: Fields) -> Scaler | None:
    if kind == "rabbitmq":
        if not metadata.has("mode") and not metadata.has("value"):
            return Scaler("queueLength", 20, "activationValue", "backlog")
        if metadata.has("queueLength"):
            raise metadata.error("queueLength", "is the older form of mode and value; give only one form")
        return Scaler("value", None, "activationValue", _RABBITMQ_MODES[metadata.choice("mode", _RABBITMQ_MODES)])
    if kind.endswith("-streams") and kind.removesuffix("-streams") in _REDIS:
        grouped = "lagCount" if metadata.has("lagCount") else "pendingEntriesCount"
        target = grouped if metadata.has("consumerGroup") else "streamLength"
        return Scaler(target, 5, "activationLagCount", "backlog", whole=True)
    if kind == "gcp-pubsub":
        counts_messages = metadata.text("mode", "SubscriptionSize") in ("SubscriptionSize", "NumUndeliveredMessages")
        target = "subscriptionSize" if metadata.has("subscriptionSize") else "value"
        return Scaler(target, 10, "activationValue", "backlog" if counts_messages else None)
    if kind == "datadog":
        activation = "activationTargetValue" if metadata.flag("useClusterAgentProxy", False) else "activationQueryValue"
        return Scaler("targetValue" if metadata.has("targetValue") else "queryValue", None, activation)
    return _SCALERS.get(kind)
