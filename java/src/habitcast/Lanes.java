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

    static float dot(float[] one, float[] other, int n) {
        float sum = 0;
        for (int c = 0; c < n; c++) {
            sum += one[c] * other[c];
        }
        return sum;
    }

    /** Applies SiLU in place, and leaves in {@code gates} the logistic function of what was there. */
    static void silu(float[] values, float[] gates, int n) {
        for (int c = 0; c < n; c++) {
            gates[c] = 1 / (1 + (float) Math.exp(-values[c]));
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
