package habitcast;

import java.util.Arrays;

/** The small network that scores each candidate, and its gradient. The names are those of docs/apps-method.md. */
final class Scorer {
    private final Layers layers;
    private final int[] starts;
    /** The most candidates that are scored at once. */
    final int lanes;
    /** Their features, by feature and then by lane. */
    final float[][] x;
    final float[] logits;

    private float[] weights;
    private float[] context;
    private final float[] u;
    private final float[] uGates;
    /** The logit of any other app, then the hidden layer's bias, then the trust in each feature. */
    private final float[] steer;
    private final int trust;
    private final float[][] a;
    private final float[][] aGates;
    private final float[][] b;
    private final float[][] bGates;

    Scorer(Layers layers, int lanes) {
        this.layers = layers;
        this.lanes = lanes;
        starts = layers.starts;
        x = new float[layers.features][lanes];
        logits = new float[lanes];
        u = new float[layers.hidden];
        uGates = new float[layers.hidden];
        steer = new float[layers.steered];
        trust = 1 + layers.hidden;
        a = new float[layers.hidden][lanes];
        aGates = new float[layers.hidden][lanes];
        b = new float[layers.middle][lanes];
        bGates = new float[layers.middle][lanes];
    }

    /** Turns to a query, and returns the logit of any app that is not a candidate. */
    float steer(float[] queryWeights, float[] queryContext) {
        weights = queryWeights;
        context = queryContext;
        dense(context, starts[Layers.CONTEXT], starts[Layers.CONTEXT_BIAS], u);
        Lanes.silu(u, uGates, u.length);
        dense(u, starts[Layers.STEER], starts[Layers.STEER_BIAS], steer);
        return steer[0];
    }

    /** Sets the logits of the first {@code n} lanes of {@link #x}. */
    void score(int n) {
        for (int h = 0; h < a.length; h++) {
            Arrays.fill(a[h], 0, n, steer[1 + h]);
            Lanes.addRows(a[h], x, weights, starts[Layers.APPS] + h, a.length, n);
            Lanes.silu(a[h], aGates[h], n);
        }
        for (int m = 0; m < b.length; m++) {
            Arrays.fill(b[m], 0, n, weights[starts[Layers.MIDDLE_BIAS] + m]);
            Lanes.addRows(b[m], a, weights, starts[Layers.MIDDLE] + m, b.length, n);
            Lanes.silu(b[m], bGates[m], n);
        }
        Arrays.fill(logits, 0, n, 0);
        Lanes.addRows(logits, x, steer, trust, 1, n);
        Lanes.scale(logits, layers.directness, 0, n);
        Lanes.addRows(logits, b, weights, starts[Layers.OUT], 1, n);
    }

    /** Adds to {@code sums} the weights' gradient, given that of the logits just scored and that of the other app. */
    void addGradient(float[] ofLogits, float ofOther, int n, float[] sums) {
        float[] ofSteer = new float[steer.length];
        ofSteer[0] = ofOther;
        for (int f = 0; f < x.length; f++) {
            ofSteer[trust + f] = layers.directness * Lanes.dot(ofLogits, x[f], n);
        }
        float[][] ofB = new float[b.length][n];
        for (int m = 0; m < b.length; m++) {
            sums[starts[Layers.OUT] + m] += Lanes.dot(ofLogits, b[m], n);
            for (int c = 0; c < n; c++) {
                ofB[m][c] = ofLogits[c] * weights[starts[Layers.OUT] + m];
            }
            Lanes.throughSilu(ofB[m], b[m], bGates[m], n);
            sums[starts[Layers.MIDDLE_BIAS] + m] += addColumn(sums, starts[Layers.MIDDLE] + m, b.length, a, ofB[m]);
        }
        float[] ofA = new float[n];
        for (int h = 0; h < a.length; h++) {
            Arrays.fill(ofA, 0);
            Lanes.addRows(ofA, ofB, weights, starts[Layers.MIDDLE] + h * b.length, 1, n);
            Lanes.throughSilu(ofA, a[h], aGates[h], n);
            ofSteer[1 + h] = addColumn(sums, starts[Layers.APPS] + h, a.length, x, ofA);
        }
        float[] ofU = denseBack(u, starts[Layers.STEER], starts[Layers.STEER_BIAS], ofSteer, sums);
        Lanes.throughSilu(ofU, u, uGates, u.length);
        denseBack(context, starts[Layers.CONTEXT], starts[Layers.CONTEXT_BIAS], ofU, sums);
    }

    /** Adds the gradient of the weights into one unit, and returns that of its bias. */
    private static float addColumn(float[] sums, int first, int stride, float[][] inputs, float[] ofUnit) {
        for (int i = 0; i < inputs.length; i++) {
            sums[first + i * stride] += Lanes.dot(inputs[i], ofUnit, ofUnit.length);
        }
        float ofBias = 0;
        for (float each : ofUnit) {
            ofBias += each;
        }
        return ofBias;
    }

    private void dense(float[] input, int matrix, int bias, float[] output) {
        System.arraycopy(weights, bias, output, 0, output.length);
        for (int i = 0; i < input.length; i++) {
            int row = matrix + i * output.length;
            float value = input[i];
            for (int o = 0; o < output.length; o++) {
                output[o] += value * weights[row + o];
            }
        }
    }

    /** Adds the gradient of a {@link #dense} layer's weights, and returns that of its input. */
    private float[] denseBack(float[] input, int matrix, int bias, float[] ofOutput, float[] sums) {
        float[] ofInput = new float[input.length];
        for (int i = 0; i < input.length; i++) {
            int row = matrix + i * ofOutput.length;
            float sum = 0;
            for (int o = 0; o < ofOutput.length; o++) {
                sums[row + o] += input[i] * ofOutput[o];
                sum += weights[row + o] * ofOutput[o];
            }
            ofInput[i] = sum;
        }
        for (int o = 0; o < ofOutput.length; o++) {
            sums[bias + o] += ofOutput[o];
        }
        return ofInput;
    }
}
