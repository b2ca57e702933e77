import java.nio.file.Files;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.spark.api.java.function.VoidFunction;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager;
import org.apache.spark.sql.streaming.DataStreamReader;

/** The two ends of a Spark job: the topic, from the offsets in PostgreSQL, and foreachBatch. */
final class SparkStream {
    /** Without its native library, Hadoop would start chmod for each file of each micro-batch. */
    public static final class CheckpointFiles extends RawLocalFileSystem {
        @Override
        public void setPermission(Path path, FsPermission permission) {}
    }

    static Dataset<Row> read() throws Exception {
        SparkSession spark = SparkSession.builder()
                .master("local[*]")
                .config("spark.log.level", "WARN")
                .config("spark.ui.enabled", false)
                .config("spark.driver.host", "127.0.0.1")
                .config("spark.network.timeout", Settings.FREEZE_MILLIS + "ms")
                .config("spark.sql.shuffle.partitions", Runtime.getRuntime().availableProcessors())
                .config("spark.sql.adaptive.enabled", false)
                .config("spark.sql.datetime.java8API.enabled", true)
                // The pause after finding no records. A freeze outlasts the long one, so that is never timed.
                .config("spark.sql.streaming.pollingDelay", Settings.LOW_LATENCY ? "10ms" : "300ms")
                .config("spark.sql.streaming.checkpointFileManagerClass", FileSystemBasedCheckpointFileManager.class.getName())
                .config("spark.hadoop.fs.file.impl", CheckpointFiles.class.getName())
                .config("spark.hadoop.fs.file.impl.disable.cache", true)
                .getOrCreate();
        DataStreamReader topic = spark.readStream().format("kafka")
                .option("subscribe", Settings.TOPIC)
                // After each poll Spark asks for the partition's bounds, and waits behind the next fetch.
                .option("kafka.fetch.max.wait.ms", 1)
                .option("startingOffsets", Transaction.startingOffsets());
        Settings.CONSUMER.forEach((name, value) -> topic.option("kafka." + name, value));
        return topic.load();
    }

    /** Each start has a new checkpoint, since the offsets that count are in PostgreSQL. */
    static void write(Dataset<Row> stream, VoidFunction<Dataset<Row>> writer) throws Exception {
        stream.writeStream()
                .option("checkpointLocation", Files.createTempDirectory("checkpoint").toString())
                .foreachBatch((VoidFunction2<Dataset<Row>, Long>) (batch, id) -> writer.call(batch))
                .start()
                .awaitTermination();
    }
}
