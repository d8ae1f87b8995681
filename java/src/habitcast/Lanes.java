package habitcast;

/**
 * Arithmetic on several candidates at once. An array has one lane for each, and only the first {@code n} are in use.
 *
 * <p>The loops are short, run along the lanes and call nothing, so that a compiler can use vector instructions.
 */
final class Lanes {
    private Lanes() {}

    /** Adds to {@code sum} each row times its weight. The weights lie {@code stride} apart. */
    static void addRows(float[] sum, float[][] rows, float[] weights, int first, int stride, int n) {
        int i = 0;
        int at = first;
        for (; i + 4 <= rows.length; i += 4, at += 4 * stride) {
            addFour(sum, rows[i], rows[i + 1], rows[i + 2], rows[i + 3],
                    weights[at], weights[at + stride], weights[at + 2 * stride], weights[at + 3 * stride], n);
        }
        for (; i < rows.length; i++, at += stride) {
            float[] row = rows[i];
            float weight = weights[at];
            for (int c = 0; c < n; c++) {
                sum[c] += weight * row[c];
            }
        }
    }

    private static void addFour(
            float[] sum, float[] p, float[] q, float[] r, float[] s, float a, float b, float d, float e, int n) {
        for (int c = 0; c < n; c++) {
            sum[c] += a * p[c] + b * q[c] + (d * r[c] + e * s[c]);
        }
    }

    static void scale(float[] values, float times, float plus, int n) {
        for (int c = 0; c < n; c++) {
            values[c] = values[c] * times + plus;
        }
    }

    static float dot(float[] one, float[] other, int n) {
        float sum = 0;
        for (int c = 0; c < n; c++) {
            sum += one[c] * other[c];
        }
        return sum;
    }

    /**
     * Applies SiLU in place, and leaves in {@code gates} the logistic function of what was there.
     *
     * <p>The exponential is a short series for a 32nd of the value, squared five times. That gives the gates to a few
     * parts in a million, several times faster than a call for each lane.
     */
    static void silu(float[] values, float[] gates, int n) {
        for (int c = 0; c < n; c++) {
            gates[c] = Math.max(-0.625f, Math.min(0.625f, values[c] * (-1f / 32)));
        }
        for (int c = 0; c < n; c++) {
            float t = gates[c];
            gates[c] = 1 + t * (1 + t * (1f / 2 + t * (1f / 6 + t * (1f / 24 + t * (1f / 120)))));
        }
        for (int c = 0; c < n; c++) {
            float power = gates[c] * gates[c];
            power *= power;
            power *= power;
            power *= power;
            gates[c] = 1 / (1 + power * power);
            values[c] *= gates[c];
        }
    }

    /** Carries a gradient back through {@link #silu}, given what that left. */
    static void throughSilu(float[] gradient, float[] values, float[] gates, int n) {
        for (int c = 0; c < n; c++) {
            gradient[c] *= gates[c] + values[c] * (1 - gates[c]);
        }
    }
}
