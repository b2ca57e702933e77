import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.util.Iterator;
import org.apache.spark.api.java.function.VoidFunction;
import org.apache.spark.sql.catalyst.InternalRow;

/** A loader written for these tables alone, for which Spark only fetches the records' bytes. */
public final class SparkHandBuilt {
    private static final int PARTITION = 0, OFFSET = 1, KEY = 2, VALUE = 3;

    public static void main(String[] args) throws Exception {
        VoidFunction<Iterator<InternalRow>> writer = switch (Settings.WORKLOAD) {
            case "append" -> SparkHandBuilt::append;
            case "upsert", "upsert-wide" -> SparkHandBuilt::upsert;
            case "aggregate" -> SparkHandBuilt::aggregate;
            default -> throw new IllegalArgumentException("no workload " + Settings.WORKLOAD);
        };
        SparkStream.write(SparkStream.read().select("partition", "offset", "key", "value"),
                batch -> batch.queryExecution().toRdd().toJavaRDD().foreachPartition(writer));
    }

    private static InternalRow next(Iterator<InternalRow> records, Transaction transaction) {
        InternalRow record = records.next();
        transaction.covers(record.getInt(PARTITION), record.getLong(OFFSET));
        return record;
    }

    private static void append(Iterator<InternalRow> records) throws IOException, SQLException {
        Transaction transaction = new Transaction();
        BinaryCopy copy = new BinaryCopy(transaction);
        while (records.hasNext()) {
            copy.add(Order.parse(next(records, transaction).getBinary(VALUE)));
        }
        copy.end();
        transaction.commit();
    }

    /** Merges by the records' keys, so that only the last value of each is parsed. */
    private static void upsert(Iterator<InternalRow> records) throws IOException, SQLException {
        Transaction transaction = new Transaction();
        Merge<byte[]> merge = new Merge<>();
        while (records.hasNext()) {
            InternalRow record = next(records, transaction);
            merge.put(Long.parseLong(new String(record.getBinary(KEY), StandardCharsets.ISO_8859_1)), record.getBinary(VALUE));
        }
        if (Settings.WORKLOAD.equals("upsert-wide")) {
            merge.copyNew(transaction, Order::parse);
        }
        merge.write(transaction, Order::parse);
        transaction.commit();
    }

    private static void aggregate(Iterator<InternalRow> records) throws IOException, SQLException {
        Transaction transaction = new Transaction();
        Totals totals = new Totals();
        while (records.hasNext()) {
            count(next(records, transaction).getBinary(VALUE), totals);
        }
        totals.write(transaction);
        transaction.commit();
    }

    /** Reads no further than the three fields that it needs. */
    private static void count(byte[] json, Totals totals) throws IOException {
        String country = null, status = null;
        BigDecimal amount = null;
        try (JsonParser parser = Order.JSON.createParser(json)) {
            parser.nextToken();
            while (country == null || status == null || amount == null) {
                String field = parser.nextFieldName();
                parser.nextToken();
                switch (field) {
                    case "country" -> country = parser.getText();
                    case "status" -> status = parser.getText();
                    case "amount" -> amount = parser.getDecimalValue();
                    default -> parser.skipChildren();
                }
            }
        }
        totals.add(country, status, 1, amount);
    }
}
