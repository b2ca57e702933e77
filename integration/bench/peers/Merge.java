import java.io.IOException;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/** Keeps the last change to each order, and writes them by id, with an array for each column. */
final class Merge<Change> {
    interface Decoder<Change> {
        Order decode(Change change) throws IOException;
    }

    private static final int BATCH = 50_000;
    private static final String UPSERT = """
            INSERT INTO orders
            SELECT unnest(?), unnest(?), unnest(?), unnest(?), unnest(?)::numeric,
                   unnest(?), unnest(?), unnest(?)::timestamptz, unnest(?)""" + Order.OVERWRITE;

    private final Map<Long, Change> last = new HashMap<>(1 << 18);

    /** A null change deletes. */
    void put(long id, Change change) {
        last.put(id, change);
    }

    /**
     * Takes out the orders that the table lacks, and writes them by COPY, which pays where most are new.
     * No other writer can add one meanwhile, since an id has one partition.
     */
    void copyNew(Transaction transaction, Decoder<Change> decoder) throws IOException, SQLException {
        long[] ids = ids(false);
        transaction.execute("SET LOCAL enable_seqscan = off");
        Set<Long> stored = transaction.select("SELECT id FROM orders WHERE id = ANY (?)", ids);
        BinaryCopy copy = new BinaryCopy(transaction);
        for (long id : ids) {
            if (!stored.contains(id)) {
                copy.add(decoder.decode(last.remove(id)));
            }
        }
        copy.end();
    }

    void write(Transaction transaction, Decoder<Change> decoder) throws IOException, SQLException {
        long[] deleted = ids(true), kept = ids(false);
        if (deleted.length > 0) {
            transaction.execute("DELETE FROM orders WHERE id = ANY (?)", deleted);
        }
        for (int from = 0; from < kept.length; from += BATCH) {
            upsert(transaction, Arrays.copyOfRange(kept, from, Math.min(from + BATCH, kept.length)), decoder);
        }
    }

    private long[] ids(boolean deleted) {
        return last.entrySet().stream().filter(e -> deleted == (e.getValue() == null)).mapToLong(Map.Entry::getKey).sorted().toArray();
    }

    private void upsert(Transaction transaction, long[] ids, Decoder<Change> decoder) throws IOException, SQLException {
        int n = ids.length;
        long[] users = new long[n];
        int[] quantities = new int[n];
        boolean[] paid = new boolean[n];
        String[] statuses = new String[n], countries = new String[n], amounts = new String[n], times = new String[n], notes = new String[n];
        for (int i = 0; i < n; i++) {
            Order order = decoder.decode(last.get(ids[i]));
            users[i] = order.userId;
            statuses[i] = order.status;
            countries[i] = order.country;
            amounts[i] = order.amount.toString();
            quantities[i] = order.qty;
            paid[i] = order.paid;
            times[i] = order.createdAt;
            notes[i] = order.note;
        }
        transaction.execute(UPSERT, ids, users, statuses, countries, amounts, quantities, paid, times, notes);
    }
}
