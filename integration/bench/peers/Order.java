import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.math.BigDecimal;

/** An order, read with Jackson's streaming parser. Its fields are public so that Flink takes it for a POJO. */
public final class Order {
    static final JsonFactory JSON = new JsonFactory();

    /** Ends an INSERT into orders so that it overwrites. */
    static final String OVERWRITE = """
             ON CONFLICT (id) DO UPDATE SET user_id = excluded.user_id, status = excluded.status,
                country = excluded.country, amount = excluded.amount, qty = excluded.qty, paid = excluded.paid,
                created_at = excluded.created_at, note = excluded.note""";

    public long id, userId;
    public String status, country, createdAt, note;
    public BigDecimal amount;
    public int qty;
    public boolean paid;

    static Order parse(byte[] json) throws IOException {
        Order order = new Order();
        try (JsonParser parser = JSON.createParser(json)) {
            parser.nextToken();
            for (String field; (field = parser.nextFieldName()) != null; ) {
                parser.nextToken();
                switch (field) {
                    case "id" -> order.id = parser.getLongValue();
                    case "user_id" -> order.userId = parser.getLongValue();
                    case "status" -> order.status = parser.getText();
                    case "country" -> order.country = parser.getText();
                    case "amount" -> order.amount = parser.getDecimalValue();
                    case "qty" -> order.qty = parser.getIntValue();
                    case "paid" -> order.paid = parser.getBooleanValue();
                    case "created_at" -> order.createdAt = parser.getText();
                    case "note" -> order.note = parser.getText();
                    default -> parser.skipChildren();
                }
            }
        }
        return order;
    }
}
