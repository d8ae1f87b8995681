package habitcast;

import java.util.List;

/** A way to weight past launches: those that had the same facts as the query count, and fade with age. */
final class Weighting {
    /** A launch that has faded by e to this power changes no share. */
    static final double FADED = 24;

    private static final long MIXER = 0x9E3779B97F4A7C15L;
    private static final int FINE_BITS = 6, FINE = 1 << FINE_BITS;

    /** The places of its facts. */
    final int[] same;
    final double perMilli;
    /** How many launches back it can see. */
    final int reach;
    /** The fade over any number of launches is the product of one entry of each. */
    private final float[] coarse;
    private final float[] fine = new float[FINE];

    private Weighting(int[] same, double perLaunch, double perMilli, int window) {
        this.same = same;
        this.perMilli = perMilli;
        reach = (int) Math.min(window, FADED / perLaunch + 1);
        coarse = new float[reach / FINE + 1];
        powers(fine, Math.exp(-perLaunch));
        powers(coarse, Math.exp(-perLaunch * FINE));
    }

    static Weighting[] readAll(FieldReader file, List<String> facts, int window) throws InvalidFileException {
        String[] same = file.texts("weightings.same", 1, Tables.MAX_ROWS);
        double[] perLaunch = file.reals("weightings.per_launch", same.length);
        double[] perMilli = file.reals("weightings.per_ms", same.length);
        file.require(same[0].isEmpty() && perLaunch[0] == 0 && perMilli[0] == 0, "first weighting");
        Weighting[] all = new Weighting[same.length];
        for (int k = 0; k < all.length; k++) {
            file.require(perLaunch[k] >= 0 && perMilli[k] >= 0, "weightings");
            String[] names = same[k].isEmpty() ? new String[0] : same[k].split(" ", Tables.MAX_ROWS);
            all[k] = new Weighting(file.places(names, facts), Math.abs(perLaunch[k]), perMilli[k], window);
        }
        return all;
    }

    /** A 64-bit hash that two moments share if they agree in this weighting's facts. */
    long key(int[] facts) {
        long key = 0;
        for (int fact : same) {
            key = (key + facts[fact]) * MIXER;
        }
        return key;
    }

    /** The fade over so many launches, which must be within its reach. */
    float fade(int launches) {
        return coarse[launches >> FINE_BITS] * fine[launches & (FINE - 1)];
    }

    private static void powers(float[] table, double base) {
        double power = 1;
        for (int i = 0; i < table.length; i++) {
            table[i] = (float) power;
            power *= base;
        }
    }
}
