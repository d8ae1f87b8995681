package habitcast;

import java.util.Arrays;
import java.util.Collections;

/** What one device has learned: a change to the model's weights, and the state of Adam, which makes it. */
final class Learner {
    /** The model's constants for learning. */
    static final class Settings {
        final int every;
        final int kept;
        final double beta1;
        final double beta2;
        final double epsilon;
        final double pull;
        final double slowing;

        Settings(FieldReader file) throws InvalidFileException {
            every = file.whole("learning.every", 1, 1 << 20);
            kept = file.whole("learning.kept", 1, 256);
            beta1 = file.real("learning.beta1", 0, 0.99999);
            beta2 = file.real("learning.beta2", 0, 0.99999);
            epsilon = file.real("learning.epsilon", 1e-20, 1);
            pull = file.real("learning.pull", 0, 1);
            slowing = file.real("learning.slowing", 1e-6, 1e30);
        }
    }

    private static final int VECTORS = 4;

    private final Model model;
    private final float[] change;
    private final float[] mean;
    private final float[] square;
    /** The sum of the gradients since the last step. */
    final float[] pending;
    /** The model's weights plus the change. */
    final float[] weights;
    private long lessons;

    Learner(Model model) {
        this.model = model;
        weights = model.layers.weights.clone();
        change = new float[weights.length];
        mean = new float[weights.length];
        square = new float[weights.length];
        pending = new float[weights.length];
    }

    /** Returns what a saved state has learned, or null if that is nothing or belongs to another model. */
    static Learner read(FieldReader file, Model model) throws InvalidFileException {
        if (!Arrays.asList(file.texts("learned.model", 0, 1)).contains(model.fingerprint)) {
            return null;
        }
        Learner learner = new Learner(model);
        int size = learner.weights.length;
        float[] numbers = file.floats("learned.numbers", VECTORS * size);
        float[][] vectors = learner.vectors();
        for (int v = 0; v < VECTORS; v++) {
            System.arraycopy(numbers, v * size, vectors[v], 0, size);
        }
        learner.lessons = file.longs("learned.lessons", 1, 1)[0];
        file.require(learner.lessons >= 0, "count of lessons");
        for (int i = 0; i < size; i++) {
            file.require(learner.square[i] >= 0, "learning");
            learner.weights[i] += learner.change[i];
        }
        return learner;
    }

    void write(FieldWriter file) {
        float[] numbers = new float[VECTORS * weights.length];
        float[][] vectors = vectors();
        for (int v = 0; v < VECTORS; v++) {
            System.arraycopy(vectors[v], 0, numbers, v * weights.length, weights.length);
        }
        file.texts("learned.model", Collections.singleton(model.fingerprint));
        file.longs("learned.lessons", lessons);
        file.floats("learned.numbers", numbers);
    }

    /** Counts a lesson whose gradient has been added to {@link #pending}, and takes a step if one is due. */
    void endLesson() {
        Settings settings = model.learning;
        if (++lessons % settings.every != 0) {
            return;
        }
        double steps = (double) (lessons / settings.every);
        double meanScale = 1 / (1 - Math.pow(settings.beta1, steps));
        double squareScale = 1 / (1 - Math.pow(settings.beta2, steps));
        Layers layers = model.layers;
        for (int layer = 0; layer < Layers.COUNT; layer++) {
            double rate = layers.rates[layer] / Math.sqrt(1 + steps / settings.slowing);
            for (int i = layers.starts[layer]; i < layers.starts[layer + 1]; i++) {
                double gradient = pending[i] / settings.every;
                mean[i] = (float) (settings.beta1 * mean[i] + (1 - settings.beta1) * gradient);
                square[i] = (float) (settings.beta2 * square[i] + (1 - settings.beta2) * gradient * gradient);
                double move = mean[i] * meanScale / (Math.sqrt(square[i] * squareScale) + settings.epsilon);
                change[i] = (float) ((1 - settings.pull) * change[i] - rate * move);
                weights[i] = layers.weights[i] + change[i];
            }
        }
        Arrays.fill(pending, 0);
    }

    private float[][] vectors() {
        return new float[][] {change, mean, square, pending};
    }
}
