import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import org.apache.spark.sql.Row;
import org.postgresql.copy.CopyIn;

/** Spark's rows in COPY's text format. */
final class TextCopy {
    private final StringBuilder text = new StringBuilder();

    void add(Row row, int from, int to) {
        for (int i = from; i < to; i++) {
            Object cell = row.get(i);
            if (cell instanceof String s) {
                text.append(s.replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r"));
            } else if (cell instanceof Long n) {
                text.append(n.longValue());
            } else {
                text.append(cell == null ? "\\N" : cell.toString());
            }
            text.append(i == to - 1 ? '\n' : '\t');
        }
    }

    void sendIfFull(CopyIn copy) throws SQLException {
        if (text.length() >= 1 << 16) {
            send(copy);
        }
    }

    void end(CopyIn copy) throws SQLException {
        send(copy);
        copy.endCopy();
    }

    private void send(CopyIn copy) throws SQLException {
        byte[] bytes = text.toString().getBytes(StandardCharsets.UTF_8);
        copy.writeToCopy(bytes, 0, bytes.length);
        text.setLength(0);
    }
}
