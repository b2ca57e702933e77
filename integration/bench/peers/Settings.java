import java.util.Map;

/** What the benchmark tells every peer, as system properties, and how they all read Kafka. */
final class Settings {
    static final String WORKLOAD = System.getProperty("bench.workload");
    static final String BROKERS = System.getProperty("bench.brokers");
    static final String TOPIC = System.getProperty("bench.topic");
    static final int PARTITIONS = Integer.getInteger("bench.partitions");
    static final String JDBC_URL = System.getProperty("bench.jdbc");
    static final String AVRO_SCHEMA = System.getProperty("bench.avro");
    static final boolean LOW_LATENCY = Boolean.getBoolean("bench.lowLatency");

    /** A timeout that outlasts the time for which the benchmark freezes a process. */
    static final String FREEZE_MILLIS = "3600000";

    static final Map<String, String> CONSUMER = Map.of(
            "bootstrap.servers", BROKERS,
            "isolation.level", "read_committed",
            "receive.buffer.bytes", Integer.toString(4 << 20),
            "max.poll.records", "20000",
            "request.timeout.ms", FREEZE_MILLIS,
            "default.api.timeout.ms", FREEZE_MILLIS);
}
