package habitcast;

import java.util.List;

/** A table of spans: each is the log of the seconds from one named time to another. */
final class Spans {
    final String[] names;
    private final int[] later;
    private final int[] earlier;
    private final long[] longest;
    /** The values at the two ends of each span's range, where most spans lie. */
    private final float[] largest;

    Spans(FieldReader file, String table, List<String> times) throws InvalidFileException {
        names = file.texts(table, 0, Tables.MAX_ROWS);
        later = file.places(table + ".later", names.length, names.length, times);
        earlier = file.places(table + ".earlier", names.length, names.length, times);
        double[] limits = file.reals(table + ".longest_ms", names.length);
        longest = new long[names.length];
        largest = new float[names.length];
        for (int i = 0; i < names.length; i++) {
            file.require(limits[i] > 0, table);
            longest[i] = (long) limits[i];
            largest[i] = logSeconds(longest[i]);
        }
    }

    /** One span, given the times in the order of their names. If it is negative, it counts as none. */
    float value(int span, long[] times) {
        long millis = times[later[span]] - times[earlier[span]];
        return millis <= 0 ? 0 : millis >= longest[span] ? largest[span] : logSeconds(millis);
    }

    /** Rounds as the graph does, so that a span near the edge of a class falls on the same side. */
    private static float logSeconds(long millis) {
        return (float) Math.log(1 + millis * 1e-3f);
    }
}
