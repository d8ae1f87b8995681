package habitcast;

import java.util.Arrays;
import java.util.List;

/** The scorer's shipped weights, which lie end to end in one array, and where each layer begins. */
final class Layers {
    private static final List<String> NAMES =
            Arrays.asList("context", "context_bias", "steer", "steer_bias", "apps", "middle", "middle_bias", "out");
    private static final int MAX_UNITS = 4096;
    static final int CONTEXT = 0, CONTEXT_BIAS = 1, STEER = 2, STEER_BIAS = 3;
    static final int APPS = 4, MIDDLE = 5, MIDDLE_BIAS = 6, OUT = 7, COUNT = 8;

    final int features;
    final int hidden;
    final int middle;
    /** The query steers the logit of any other app, the bias of each hidden unit and the trust in each feature. */
    final int steered;
    final float directness;
    /** One entry for each layer, and one for the end. */
    final int[] starts = new int[COUNT + 1];
    final double[] rates;
    final float[] weights;

    Layers(FieldReader file, Tables tables) throws InvalidFileException {
        file.require(NAMES.equals(Arrays.asList(file.texts("layers", COUNT, COUNT))), "layers");
        features = tables.appScales.length;
        hidden = file.whole("hidden", 1, MAX_UNITS);
        middle = file.whole("middle", 1, MAX_UNITS);
        steered = 1 + hidden + features;
        directness = (float) file.real("directness", 0, 1e3);
        int[] sizes = {
            tables.contextScales.length * hidden, hidden, hidden * steered, steered,
            features * hidden, hidden * middle, middle, middle,
        };
        for (int layer = 0; layer < COUNT; layer++) {
            starts[layer + 1] = starts[layer] + sizes[layer];
        }
        rates = file.reals("layers.rate", COUNT);
        weights = file.halves("weights", starts[COUNT]);
    }
}
