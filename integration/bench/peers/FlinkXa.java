import java.io.IOException;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.jdbc.JdbcExactlyOnceOptions;
import org.apache.flink.connector.jdbc.JdbcExecutionOptions;
import org.apache.flink.connector.jdbc.core.datastream.sink.JdbcSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceBuilder;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.graph.StreamGraph;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.postgresql.xa.PGXADataSource;

/** Flink's exactly-once JDBC sink, which prepares a transaction at each checkpoint and commits it afterwards. */
public final class FlinkXa {
    private static final boolean UPSERT = Settings.WORKLOAD.equals("upsert");

    public static void main(String[] args) throws Exception {
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(
                Runtime.getRuntime().availableProcessors(),
                Configuration.fromMap(Map.of(
                        "execution.checkpointing.interval", Settings.LOW_LATENCY ? "10 ms" : "500 ms",
                        "execution.checkpointing.storage", "jobmanager", // in memory, which spares it the cost of files
                        "execution.checkpointing.timeout", Settings.FREEZE_MILLIS,
                        "heartbeat.timeout", Settings.FREEZE_MILLIS,
                        "pekko.ask.timeout", Settings.FREEZE_MILLIS,
                        "pipeline.object-reuse", "true",
                        "restart-strategy.type", "none",
                        "jobmanager.bind-host", "127.0.0.1",
                        "rest.bind-address", "127.0.0.1")));
        flink.fromSource(source(), WatermarkStrategy.noWatermarks(), "orders").sinkTo(sink());

        StreamGraph graph = flink.getStreamGraph();
        if (UPSERT) {
            // A prepared transaction keeps its row locks. The writer waits for them, so it cannot share
            // a thread with the committer.
            graph.getStreamNodes().stream()
                    .filter(node -> node.getOperatorName().endsWith("Committer"))
                    .findFirst().orElseThrow()
                    .getOperatorFactory().setChainingStrategy(ChainingStrategy.HEAD);
        }
        flink.execute(graph);
    }

    private static KafkaSource<Order> source() {
        KafkaSourceBuilder<Order> source = KafkaSource.<Order>builder()
                .setTopics(Settings.TOPIC)
                .setValueOnlyDeserializer(new AbstractDeserializationSchema<Order>() {
                    @Override
                    public Order deserialize(byte[] value) throws IOException {
                        return Order.parse(value);
                    }
                });
        Settings.CONSUMER.forEach(source::setProperty);
        return source.build();
    }

    private static JdbcSink<Order> sink() {
        // A committer in the writer's thread uses the writer's connections, and needs one that is not in a transaction.
        JdbcExactlyOnceOptions xa = JdbcExactlyOnceOptions.builder().withTransactionPerConnection(!UPSERT).build();
        return JdbcSink.<Order>builder()
                .withQueryStatement("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)" + (UPSERT ? Order.OVERWRITE : ""), FlinkXa::bind)
                .withExecutionOptions(JdbcExecutionOptions.builder().withBatchSize(4096).withMaxRetries(0).build())
                .buildExactlyOnce(xa, () -> {
                    PGXADataSource database = new PGXADataSource();
                    database.setUrl(Settings.JDBC_URL);
                    database.setStringType("unspecified");
                    database.setReWriteBatchedInserts(!UPSERT); // one statement may not update a row twice
                    return database;
                });
    }

    private static void bind(PreparedStatement insert, Order order) throws SQLException {
        insert.setLong(1, order.id);
        insert.setLong(2, order.userId);
        insert.setString(3, order.status);
        insert.setString(4, order.country);
        insert.setBigDecimal(5, order.amount);
        insert.setInt(6, order.qty);
        insert.setBoolean(7, order.paid);
        insert.setString(8, order.createdAt);
        insert.setString(9, order.note);
    }
}
