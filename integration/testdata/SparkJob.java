import java.util.Properties;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.StreamingQuery;

/**
 * Appends the field n of two topics to the table l, in several batches, and stops.
 * Arguments: brokers, two topics, a JDBC URL, the checkpoint folder.
 */
public class SparkJob {
    public static void main(String[] args) throws Exception {
        SparkSession spark = SparkSession.builder()
                .master("local[1]")
                .config("spark.ui.enabled", "false")
                .config("spark.driver.host", "127.0.0.1")
                .config("spark.driver.bindAddress", "127.0.0.1")
                .getOrCreate();
        String url = args[3];
        VoidFunction2<Dataset<Row>, Long> append = (batch, id) -> batch.write().mode("append").jdbc(url, "l", new Properties());
        StreamingQuery query = source(spark, args[0], args[1]).union(source(spark, args[0], args[2]))
                .selectExpr("CAST(get_json_object(CAST(value AS STRING), '$.n') AS BIGINT) AS n")
                .writeStream()
                .option("checkpointLocation", args[4])
                .foreachBatch(append)
                .start();
        query.processAllAvailable();
        query.stop();
        spark.stop();
    }

    private static Dataset<Row> source(SparkSession spark, String brokers, String topic) {
        return spark.readStream().format("kafka")
                .option("kafka.bootstrap.servers", brokers)
                .option("subscribe", topic)
                .option("startingOffsets", "earliest")
                .option("maxOffsetsPerTrigger", 200)
                .load();
    }
}
