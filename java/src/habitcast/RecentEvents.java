package habitcast;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.zip.CRC32;

/**
 * Fingerprints of the latest Android events, by which those of overlapping polls count once.
 *
 * <p>Comparing times would not do: events can share a time, and a clock that goes back would silence all that follow.
 */
final class RecentEvents {
    private static final int LIMIT = 16_384;
    /** So many of the oldest fingerprints leave together. */
    private static final int STEP = 1024;

    private int[] prints = new int[0];
    private int count;
    /** The latest time of any event so far. One that is later still cannot be a repeat. */
    private long latest = Long.MIN_VALUE;

    RecentEvents() {}

    RecentEvents(FieldReader file) throws InvalidFileException {
        prints = file.ints("android.seen", 0, LIMIT);
        count = prints.length;
        latest = file.longs("android.latest", 1, 1)[0];
    }

    void write(FieldWriter file) {
        file.ints("android.seen", Arrays.copyOf(prints, count));
        file.longs("android.latest", latest);
    }

    /** Remembers an event, and returns whether it is new. */
    boolean add(long time, int type, String packageName) {
        CRC32 checksum = new CRC32();
        checksum.update(ByteBuffer.allocate(12).putLong(time).putInt(type).array());
        checksum.update(packageName.getBytes(StandardCharsets.UTF_8));
        int print = (int) checksum.getValue();
        if (time <= latest && holds(print)) {
            return false;
        }
        if (count == LIMIT) {
            count -= STEP;
            System.arraycopy(prints, STEP, prints, 0, count);
        } else if (count == prints.length) {
            prints = Arrays.copyOf(prints, Math.min(LIMIT, count + STEP));
        }
        prints[count++] = print;
        latest = Math.max(latest, time);
        return true;
    }

    private boolean holds(int print) {
        for (int i = count - 1; i >= 0; i--) {
            if (prints[i] == print) {
                return true;
            }
        }
        return false;
    }
}
