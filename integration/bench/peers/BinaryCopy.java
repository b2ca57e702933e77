import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.sql.SQLException;
import java.time.LocalDate;
import org.postgresql.copy.CopyIn;

/** Orders in COPY's binary format. It knows that amounts are below 10,000, and times in UTC with milliseconds. */
final class BinaryCopy {
    private static final int FULL = 1 << 16;
    private static final long POSTGRES_EPOCH_DAY = LocalDate.of(2000, 1, 1).toEpochDay();

    private final ByteBuffer buffer = ByteBuffer.allocate(2 * FULL);
    private final CopyIn copy;

    BinaryCopy(Transaction transaction) throws SQLException {
        copy = transaction.copy("COPY orders FROM STDIN (FORMAT binary)");
        buffer.put("PGCOPY\n\377\r\n\0".getBytes(StandardCharsets.ISO_8859_1)).putInt(0).putInt(0);
    }

    void add(Order order) throws SQLException {
        buffer.putShort((short) 9).putInt(8).putLong(order.id).putInt(8).putLong(order.userId);
        putText(order.status);
        putText(order.country);
        int cents = order.amount.movePointRight(2).intValue();
        // Two digits in base 10,000, one either side of the point; positive; scale 2.
        buffer.putInt(12).putShort((short) 2).putShort((short) 0).putShort((short) 0).putShort((short) 2)
                .putShort((short) (cents / 100)).putShort((short) (cents % 100 * 100));
        buffer.putInt(4).putInt(order.qty).putInt(1).put((byte) (order.paid ? 1 : 0)).putInt(8).putLong(micros(order.createdAt));
        putText(order.note);
        if (buffer.position() >= FULL) {
            send();
        }
    }

    void end() throws SQLException {
        buffer.putShort((short) -1);
        send();
        copy.endCopy();
    }

    private void putText(String text) {
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        buffer.putInt(bytes.length).put(bytes);
    }

    private void send() throws SQLException {
        copy.writeToCopy(buffer.array(), 0, buffer.position());
        buffer.clear();
    }

    private static long micros(String time) {
        long days = LocalDate.of(digits(time, 0, 4), digits(time, 5, 7), digits(time, 8, 10)).toEpochDay() - POSTGRES_EPOCH_DAY;
        long seconds = ((days * 24 + digits(time, 11, 13)) * 60 + digits(time, 14, 16)) * 60 + digits(time, 17, 19);
        return (seconds * 1000 + digits(time, 20, 23)) * 1000;
    }

    private static int digits(String text, int from, int to) {
        int n = 0;
        for (int i = from; i < to; i++) {
            n = n * 10 + text.charAt(i) - '0';
        }
        return n;
    }
}
