import com.fasterxml.jackson.databind.ObjectMapper;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyIn;

/** A Spark job's rows, and the offsets of the records that they came from. Any failure ends the job. */
final class Transaction {
    private static final ThreadLocal<Connection> CONNECTION = new ThreadLocal<>();

    private static final class Range {
        long first = Long.MAX_VALUE, last;
    }

    private final Range[] ranges = new Range[Settings.PARTITIONS];

    /** Returns where to start, in the form that Spark's Kafka source takes. */
    static String startingOffsets() throws SQLException {
        Map<String, Long> offsets = new TreeMap<>();
        for (int partition = 0; partition < Settings.PARTITIONS; partition++) {
            offsets.put(Integer.toString(partition), -2L); // the earliest
        }
        try (Connection connection = DriverManager.getConnection(Settings.JDBC_URL); Statement sql = connection.createStatement()) {
            sql.execute("CREATE TABLE IF NOT EXISTS kafka_offsets (partition int PRIMARY KEY, \"offset\" bigint NOT NULL)");
            for (ResultSet stored = sql.executeQuery("TABLE kafka_offsets"); stored.next(); ) {
                offsets.put(stored.getString(1), stored.getLong(2));
            }
        }
        return new ObjectMapper().valueToTree(Map.of(Settings.TOPIC, offsets)).toString();
    }

    /** Notes that the transaction holds the effects of a record. */
    void covers(int partition, long offset) {
        if (ranges[partition] == null) {
            ranges[partition] = new Range();
        }
        Range range = ranges[partition];
        range.first = Math.min(range.first, offset);
        range.last = Math.max(range.last, offset);
    }

    int execute(String sql, Object... parameters) throws SQLException {
        try (PreparedStatement statement = connection().prepareStatement(sql)) {
            for (int i = 0; i < parameters.length; i++) {
                statement.setObject(i + 1, parameters[i]);
            }
            return statement.executeUpdate();
        }
    }

    Set<Long> select(String sql, long[] parameter) throws SQLException {
        try (PreparedStatement statement = connection().prepareStatement(sql)) {
            statement.setObject(1, parameter);
            Set<Long> found = new HashSet<>();
            for (ResultSet rows = statement.executeQuery(); rows.next(); ) {
                found.add(rows.getLong(1));
            }
            return found;
        }
    }

    CopyIn copy(String sql) throws SQLException {
        return connection().unwrap(PGConnection.class).getCopyAPI().copyIn(sql);
    }

    /** Moves the offsets and commits, unless some of the records are already stored. */
    void commit() throws SQLException {
        for (int partition = 0; partition < Settings.PARTITIONS; partition++) {
            Range range = ranges[partition];
            if (range != null && execute("""
                    INSERT INTO kafka_offsets AS stored VALUES (?, ?)
                    ON CONFLICT (partition) DO UPDATE SET "offset" = excluded."offset" WHERE stored."offset" <= ?""",
                    partition, range.last + 1, range.first) == 0) {
                connection().rollback();
                throw new SQLException("partition " + partition + " is already stored beyond offset " + range.first);
            }
        }
        connection().commit();
    }

    private static Connection connection() throws SQLException {
        if (CONNECTION.get() == null) {
            CONNECTION.set(DriverManager.getConnection(Settings.JDBC_URL));
            CONNECTION.get().setAutoCommit(false);
        }
        return CONNECTION.get();
    }
}
