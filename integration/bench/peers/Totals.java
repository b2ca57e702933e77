import java.math.BigDecimal;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.Map;

/** Counts and sums by country and status, to add to the table totals. */
final class Totals {
    private record Group(String country, String status) {}

    private static final class Total {
        long count;
        BigDecimal amount = BigDecimal.ZERO;
    }

    // The order keeps two transactions from deadlock.
    private static final String ADD = """
            INSERT INTO totals SELECT unnest(?), unnest(?), unnest(?), unnest(?)::numeric ORDER BY 1, 2
            ON CONFLICT (country, status) DO UPDATE SET n = totals.n + excluded.n, amount = totals.amount + excluded.amount""";

    private final Map<Group, Total> totals = new HashMap<>();

    void add(String country, String status, long count, BigDecimal amount) {
        Total total = totals.computeIfAbsent(new Group(country, status), group -> new Total());
        total.count += count;
        total.amount = total.amount.add(amount);
    }

    void write(Transaction transaction) throws SQLException {
        transaction.execute(ADD,
                totals.keySet().stream().map(Group::country).toArray(String[]::new),
                totals.keySet().stream().map(Group::status).toArray(String[]::new),
                totals.values().stream().mapToLong(total -> total.count).toArray(),
                totals.values().stream().map(total -> total.amount.toString()).toArray(String[]::new));
    }
}
