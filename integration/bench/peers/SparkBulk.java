import static org.apache.spark.sql.avro.functions.from_avro;
import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.expr;
import static org.apache.spark.sql.protobuf.functions.from_protobuf;

import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.DescriptorProtos.FileDescriptorSet;
import com.google.protobuf.TextFormat;
import com.google.protobuf.TimestampProto;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.SQLException;
import java.util.Iterator;
import java.util.Map;
import org.apache.spark.api.java.function.ForeachPartitionFunction;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.postgresql.copy.CopyIn;

/**
 * Spark Structured Streaming on its public API, with PostgreSQL's bulk paths.
 * Every row starts with its record's partition and offset. Timestamps in JSON stay text, for PostgreSQL to parse.
 */
public final class SparkBulk {
    private static final int ID = 2; // the first column after those two

    private static final String ORDER = """
            STRUCT<id BIGINT, user_id BIGINT, status STRING, country STRING, amount DECIMAL(12,2),
                qty INT, paid BOOLEAN, created_at STRING, note STRING>""";
    private static final String NESTED_ORDER = """
            STRUCT<id BIGINT, customer STRUCT<id BIGINT, country STRING>, status STRING, amount DECIMAL(12,2),
                created_at STRING, items ARRAY<STRUCT<sku STRING, qty INT, price DECIMAL(12,2)>>>""";
    private static final String PROTOBUF_ORDER = """
            name: "order.proto" syntax: "proto3" dependency: "google/protobuf/timestamp.proto"
            message_type {
                name: "Order"
                field {number: 1 name: "id" type: TYPE_INT64}
                field {number: 2 name: "user_id" type: TYPE_INT64}
                field {number: 3 name: "status" type: TYPE_STRING}
                field {number: 4 name: "country" type: TYPE_STRING}
                field {number: 5 name: "amount" type: TYPE_STRING}
                field {number: 6 name: "qty" type: TYPE_INT32}
                field {number: 7 name: "paid" type: TYPE_BOOL}
                field {number: 8 name: "created_at" type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp"}
                field {number: 9 name: "note" type: TYPE_STRING}
            }""";

    public static void main(String[] args) throws Exception {
        switch (Settings.WORKLOAD) {
            case "append", "mixed" -> byPartition(decode(json(ORDER), "v.*"), SparkBulk::append);
            case "avro" -> byPartition(decode(from_avro(expr("substring(value, 6)"), Settings.AVRO_SCHEMA), "v.*"), SparkBulk::append);
            case "protobuf" -> byPartition(decode(protobuf(), "v.*"), SparkBulk::append);
            case "upsert", "upsert-wide" -> byPartition(decode(json(ORDER), "v.*", "CAST(NULL AS BIGINT)"), SparkBulk::merge);
            case "debezium" -> debezium("value", ORDER);
            // Cutting the schema off spares Spark from parsing four fifths of the record.
            case "connect-json" -> debezium(
                    "substring_index(CAST(value AS STRING), ',\"payload\":', -1)", ORDER.replace("DECIMAL(12,2)", "BINARY"));
            // A where() would hide offsets from the writer, and have Spark parse each record twice.
            case "transform" -> byPartition(decode(json(NESTED_ORDER),
                    "v.id", "v.customer.id", "v.customer.country", "v.status", "v.amount", "v.amount * 1.2", "v.amount > 500", "v.created_at",
                    "transform(v.items, (item, line) -> struct(v.id, line, item.sku, item.qty, item.price, item.qty * item.price))",
                    "v.status != 'test'"), SparkBulk::split);
            case "aggregate" -> SparkStream.write(
                    decode(json("STRUCT<country STRING, status STRING, amount DECIMAL(12,2)>"), "v.*"), SparkBulk::aggregate);
            default -> throw new IllegalArgumentException("no workload " + Settings.WORKLOAD);
        }
    }

    /** Selects columns of the decoded value, which is named v. */
    private static Dataset<Row> decode(Column value, String... columns) throws Exception {
        String[] all = new String[ID + columns.length];
        all[0] = "partition";
        all[1] = "offset";
        System.arraycopy(columns, 0, all, ID, columns.length);
        return SparkStream.read().select(col("partition"), col("offset"), value.as("v")).selectExpr(all);
    }

    private static Column json(String schema) {
        return json("value", schema);
    }

    private static Column json(String text, String schema) {
        return expr("from_json(CAST(" + text + " AS STRING), '" + schema + "')");
    }

    private static void debezium(String envelope, String order) throws Exception {
        byPartition(decode(json(envelope, "STRUCT<before STRUCT<id BIGINT>, after " + order + ", op STRING>"),
                "v.after.*", "IF(v.op = 'd', v.before.id, NULL)"), SparkBulk::merge);
    }

    private static Column protobuf() throws TextFormat.ParseException {
        byte[] descriptors = FileDescriptorSet.newBuilder()
                .addFile(TimestampProto.getDescriptor().toProto())
                .addFile(TextFormat.parse(PROTOBUF_ORDER, FileDescriptorProto.class))
                .build().toByteArray();
        return from_protobuf(expr("substring(value, 7)"), "Order", descriptors, Map.of("emit.default.values", "true"));
    }

    private static void byPartition(Dataset<Row> stream, ForeachPartitionFunction<Row> writer) throws Exception {
        SparkStream.write(stream, batch -> batch.foreachPartition(writer));
    }

    private static Row next(Iterator<Row> rows, Transaction transaction) {
        Row row = rows.next();
        transaction.covers(row.getInt(0), row.getLong(1));
        return row;
    }

    private static void append(Iterator<Row> rows) throws SQLException {
        Transaction transaction = new Transaction();
        TextCopy orders = new TextCopy();
        CopyIn copy = transaction.copy("COPY orders FROM STDIN");
        while (rows.hasNext()) {
            Row row = next(rows, transaction);
            orders.add(row, ID, row.size());
            orders.sendIfFull(copy);
        }
        orders.end(copy);
        transaction.commit();
    }

    /** Takes an order's columns, then its items, then whether to keep it. */
    private static void split(Iterator<Row> rows) throws SQLException {
        Transaction transaction = new Transaction();
        TextCopy orders = new TextCopy(), items = new TextCopy();
        CopyIn copy = transaction.copy("COPY orders FROM STDIN");
        while (rows.hasNext()) {
            Row row = next(rows, transaction);
            int itemsAt = row.size() - 2;
            if (row.getBoolean(itemsAt + 1)) {
                orders.add(row, ID, itemsAt);
                orders.sendIfFull(copy);
                for (Row item : row.<Row>getList(itemsAt)) {
                    items.add(item, 0, item.size());
                }
            }
        }
        orders.end(copy);
        items.end(transaction.copy("COPY order_items FROM STDIN"));
        transaction.commit();
    }

    /** Takes an order's columns, then null or the id to delete. A tombstone has neither, and follows its delete. */
    private static void merge(Iterator<Row> rows) throws Exception {
        Transaction transaction = new Transaction();
        Merge<Row> merge = new Merge<>();
        while (rows.hasNext()) {
            Row row = next(rows, transaction);
            if (row.get(row.size() - 1) instanceof Long deleted) {
                merge.put(deleted, null);
            } else if (!row.isNullAt(ID)) {
                merge.put(row.getLong(ID), row);
            }
        }
        merge.write(transaction, SparkBulk::order);
        transaction.commit();
    }

    private static Order order(Row row) {
        Order order = new Order();
        order.id = row.getLong(ID);
        order.userId = row.getLong(ID + 1);
        order.status = row.getString(ID + 2);
        order.country = row.getString(ID + 3);
        order.amount = row.get(ID + 4) instanceof byte[] cents ? new BigDecimal(new BigInteger(cents), 2) : row.getDecimal(ID + 4);
        order.qty = row.getInt(ID + 5);
        order.paid = row.getBoolean(ID + 6);
        order.createdAt = row.getString(ID + 7);
        order.note = row.getString(ID + 8);
        return order;
    }

    private static void aggregate(Dataset<Row> batch) throws SQLException {
        Transaction transaction = new Transaction();
        Totals totals = new Totals();
        for (Row group : batch.groupBy("partition", "country", "status")
                .agg(expr("count(*)"), expr("sum(amount)"), expr("min(offset)"), expr("max(offset)"))
                .collectAsList()) {
            totals.add(group.getString(1), group.getString(2), group.getLong(3), group.getDecimal(4));
            transaction.covers(group.getInt(0), group.getLong(5));
            transaction.covers(group.getInt(0), group.getLong(6));
        }
        totals.write(transaction);
        transaction.commit();
    }
}
