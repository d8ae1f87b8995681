package habitcast;

import static habitcast.Device.APP;
import static habitcast.Device.NONE;
import static habitcast.Device.SCREEN_ON;
import static habitcast.Device.TIME;

import java.util.Arrays;

/** What was true at a past launch or at a query. One definition serves both, which is what lets them match. */
final class Moment {
    private static final int MINUTES_A_DAY = 1440;
    /** Stands in for a launch before the first. */
    static final long[] NO_LAUNCH = new long[Device.WIDTH];

    static {
        Arrays.fill(NO_LAUNCH, NONE);
    }

    private final Tables tables;
    /** The moment's own times, and room for those of one app. */
    final long[] times = new long[Tables.TIME_COUNT];
    final float[] measures;
    final int[] facts;

    Moment(Tables tables) {
        this.tables = tables;
        measures = new float[Tables.FIRST_SPAN + tables.spans.names.length];
        facts = new int[tables.factMeasures.length];
    }

    /**
     * Works out the measures and the facts.
     *
     * @param row the moment, as a row of the device's launches
     * @param last the launch before it
     * @param earlier the launch before that
     * @param runs the slots of the last three runs of launches before it, latest first
     */
    void measure(long[] row, long[] last, long[] earlier, int[] runs) {
        times[0] = row[TIME];
        times[1] = row[SCREEN_ON];
        times[2] = row[Device.SCREEN_OFF];
        times[3] = row[Device.NOTIFIED];
        times[4] = last[TIME];
        times[5] = earlier[TIME];

        boolean fresh = row[TIME] - row[Device.NOTIFIED] <= tables.freshMillis;
        for (int role = 0; role < Tables.ROLES; role++) {
            long slot = role < runs.length ? runs[role] : fresh ? row[Device.NOTIFIED_APP] : NONE;
            measures[role] = slot;
            measures[Tables.ROLES + role] = flag(slot == row[APP]);
        }
        measures[Tables.REPEATED] = flag(last[APP] == earlier[APP]);
        float sharing = flag(last[SCREEN_ON] == row[SCREEN_ON]) + flag(earlier[SCREEN_ON] == row[SCREEN_ON]);
        measures[Tables.POSITION] = row[SCREEN_ON] < row[Device.SCREEN_OFF] ? 0 : sharing;
        measures[Tables.HEADSET] = row[Device.HEADSET];
        measures[Tables.WIFI] = row[Device.WIFI];
        measures[Tables.CHARGING] = row[Device.CHARGING];

        // 1970 began on a Thursday, so three days on, a week starts with Monday.
        long minute = Math.floorDiv(row[TIME] + row[Device.UTC_OFFSET], 60_000L) + 3 * MINUTES_A_DAY;
        measures[Tables.HOUR] = (minute % MINUTES_A_DAY + 0.5f) / 60;
        measures[Tables.DAY] = minute / MINUTES_A_DAY % 7 + 0.5f;
        for (int span = 0; span < tables.spans.names.length; span++) {
            measures[Tables.FIRST_SPAN + span] = tables.spans.value(span, times);
        }
        for (int fact = 0; fact < facts.length; fact++) {
            facts[fact] = (int) Math.floor((float) tables.factScales[fact] * measures[tables.factMeasures[fact]]);
        }
    }

    /** The first role that holds this slot, or else {@code Tables.ROLES}. */
    int roleOf(int slot) {
        int role = 0;
        while (role < Tables.ROLES && measures[role] != slot) {
            role++;
        }
        return role;
    }

    private static float flag(boolean holds) {
        return holds ? 1 : 0;
    }
}
