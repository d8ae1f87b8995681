package habitcast;

import static habitcast.Device.NONE;

import java.util.Arrays;
import java.util.List;

/**
 * An index of a device's launches, from which a query's sums are quick to take.
 *
 * <p>Each launch's facts are worked out once. For each weighting, launches whose keys fall in the same bucket are
 * chained from the newest back, so a query visits little more than the launches that count.
 */
final class History {
    private static final int BUCKET_BITS = 9;

    private final Tables tables;
    private final Device device;
    private final Moment moment;
    private final int[] runs = new int[3];
    private int rewrites = NONE;
    private int size;

    /** By launch. */
    private final long[] times;
    private final short[] slots;
    private final byte[] roles;
    /** By weighting, and then by launch or by bucket. Null for a weighting with no facts. */
    private final long[][] keys;
    private final short[][] previous;
    private final short[][] newest;

    /** By slot, with a spare one for an app that has none. */
    float[] uses;
    int[] lastUse;
    float[][] traitSums;
    final float[] roleUses = new float[Tables.ROLES + 1];

    History(Tables tables, Device device) {
        this.tables = tables;
        this.device = device;
        moment = new Moment(tables);
        times = new long[tables.window];
        slots = new short[tables.window];
        roles = new byte[tables.window];
        int count = tables.weightings.length;
        keys = new long[count][];
        previous = new short[count][];
        newest = new short[count][];
        for (int k = 0; k < count; k++) {
            if (tables.weightings[k].same.length > 0) {
                keys[k] = new long[tables.window];
                previous[k] = new short[tables.window];
                newest[k] = new short[1 << BUCKET_BITS];
            }
        }
    }

    int size() {
        return size;
    }

    long timeOf(int launch) {
        return times[launch];
    }

    /** Takes in the launches that are new, or all of them if some have left. */
    void catchUp() {
        if (rewrites != device.rewrites || uses.length <= device.slots.size()) {
            reset();
        }
        while (size < device.launches.size()) {
            append(device.launches.get(size));
        }
    }

    /** Measures a moment that follows all the launches. */
    void measure(Moment next, long[] row) {
        List<long[]> rows = device.launches;
        long[] last = size > 0 ? rows.get(size - 1) : Moment.NO_LAUNCH;
        next.measure(row, last, size > 1 ? rows.get(size - 2) : Moment.NO_LAUNCH, runs);
    }

    /** Adds each launch's weight under weighting {@code k} to its slot and to its role. */
    void sum(int k, Moment query, float[] bySlot, float[] byRole) {
        Weighting weighting = tables.weightings[k];
        long[] own = keys[k];
        short[] chain = previous[k];
        long key = weighting.key(query.facts);
        long now = query.times[0];
        int last = size - 1;
        int oldest = Math.max(0, size - weighting.reach);
        for (int j = own == null ? last : newest[k][bucket(key)]; j >= oldest; j = own == null ? j - 1 : chain[j]) {
            if (own != null && own[j] != key) {
                continue;
            }
            float weight = weighting.fade(last - j);
            if (weighting.perMilli > 0 && now > times[j]) {
                double faded = weighting.perMilli * (now - times[j]);
                if (faded > Weighting.FADED) {
                    continue;
                }
                weight *= (float) Math.exp(-faded);
            }
            bySlot[slots[j]] += weight;
            byRole[roles[j]] += weight;
        }
    }

    private void reset() {
        rewrites = device.rewrites;
        size = 0;
        Arrays.fill(runs, NONE);
        Arrays.fill(roleUses, 0);
        for (short[] heads : newest) {
            if (heads != null) {
                Arrays.fill(heads, (short) NONE);
            }
        }
        int room = Math.min(2 * device.slots.size() + 32, tables.mostSlots + 1);
        uses = new float[room];
        traitSums = new float[tables.traitMeasures.length][room];
        lastUse = new int[room];
        Arrays.fill(lastUse, NONE);
    }

    private void append(long[] row) {
        // A launch brings its traits only once the next has come, since some of them look ahead.
        addTraits(0);
        measure(moment, row);
        addTraits(1);
        for (int k = 0; k < keys.length; k++) {
            if (keys[k] != null) {
                long key = tables.weightings[k].key(moment.facts);
                keys[k][size] = key;
                previous[k][size] = newest[k][bucket(key)];
                newest[k][bucket(key)] = (short) size;
            }
        }
        int slot = (int) row[Device.APP];
        times[size] = row[Device.TIME];
        slots[size] = (short) slot;
        roles[size] = (byte) moment.roleOf(slot);
        uses[slot]++;
        roleUses[roles[size]]++;
        lastUse[slot] = size++;
        if (slot != runs[0]) {
            System.arraycopy(runs, 0, runs, 1, runs.length - 1);
            runs[0] = slot;
        }
    }

    private void addTraits(int ahead) {
        for (int t = 0; size > 0 && t < traitSums.length; t++) {
            if (tables.traitsAhead[t] == ahead) {
                traitSums[t][slots[size - 1]] += moment.measures[tables.traitMeasures[t]];
            }
        }
    }

    private static int bucket(long key) {
        return (int) (key >>> (Long.SIZE - BUCKET_BITS));
    }
}
