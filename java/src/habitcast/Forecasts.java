package habitcast;

import static habitcast.Device.NONE;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** A model at work on one device: the chance of each app, and a lesson from each launch. */
final class Forecasts {
    private static final int LANES = 128;
    private static final Comparator<Suggestion> LIKELIEST_FIRST = new Comparator<Suggestion>() {
        @Override
        public int compare(Suggestion one, Suggestion other) {
            return Double.compare(other.probability(), one.probability());
        }
    };

    private final Model model;
    private final Device device;
    private final Features features;
    private final Scorer scorer;

    Forecasts(Model model, Device device) {
        this.model = model;
        this.device = device;
        features = new Features(model.tables, device);
        scorer = new Scorer(model.layers, Math.max(LANES, model.learning.kept));
    }

    /**
     * Returns every candidate, likeliest first. Of two equal apps, the one that the user had first leads.
     *
     * @param time the time of the launch, or {@code Device.NONE} for any time
     * @param utcOffset the offset at that time
     * @param given the candidates, or null for the device's own
     * @param weights the scorer's weights
     */
    List<Suggestion> chances(long time, long utcOffset, Set<String> given, float[] weights) {
        List<String> names = new ArrayList<>();
        int[] slots = new int[device.slots.size() + 1];
        for (Device.App app : device.slots) {
            if (given == null ? app.candidate : given.contains(app.name)) {
                slots[names.size()] = app.slot;
                names.add(app.name);
            }
        }
        // Apps that were never seen are all alike, so one spare slot is scored for them all.
        int seen = names.size();
        slots[seen] = device.slots.size();
        for (String name : given == null ? Collections.<String>emptySet() : given) {
            if (device.slotOf(name) == NONE && names.size() - seen < model.tables.mostSlots) {
                names.add(name);
            }
        }
        List<Suggestion> chances = new ArrayList<>(names.size());
        if (names.isEmpty()) {
            return chances;
        }
        features.ask(time, utcOffset, names.size());
        double[] values = new double[names.size() + 1];
        score(weights, slots, Math.min(seen + 1, names.size()), values);
        Arrays.fill(values, seen, names.size(), values[seen]);
        softmax(values);
        if (given != null && device.launches.isEmpty()) {
            return inOrderGiven(given, names, 1 - values[names.size()]);
        }
        for (int i = 0; i < names.size(); i++) {
            chances.add(new Suggestion(names.get(i), values[i]));
        }
        Collections.sort(chances, LIKELIEST_FIRST);
        return chances;
    }

    /** Takes a lesson from a launch, at the device's moment, that has yet to be recorded. */
    void learn(String launched, Learner learner) {
        int count = 0;
        for (Device.App app : device.slots) {
            count += app.candidate ? 1 : 0;
        }
        features.ask(device.moment[Device.TIME], device.moment[Device.UTC_OFFSET], count);
        int[] kept = latestUsed(count);
        Device.App app = device.byName.get(launched);
        int target = app == null || !app.candidate ? kept.length : NONE;
        for (int lane = 0; target == NONE && lane < kept.length; lane++) {
            target = kept[lane] == app.slot ? lane : NONE;
        }
        if (target != NONE) {
            double[] errors = new double[kept.length + 1];
            score(learner.weights, kept, kept.length, errors);
            softmax(errors);
            errors[target] -= 1;
            float[] ofLogits = new float[kept.length];
            for (int lane = 0; lane < kept.length; lane++) {
                ofLogits[lane] = (float) errors[lane];
            }
            scorer.addGradient(ofLogits, (float) errors[kept.length], kept.length, learner.pending);
        }
        learner.endLesson();
    }

    /** The slots of the candidates that a lesson keeps: those launched last, and then the lowest. */
    private int[] latestUsed(int candidates) {
        long[] order = new long[candidates];
        int at = 0;
        for (Device.App app : device.slots) {
            if (app.candidate) {
                order[at++] = (long) -features.lastUse(app.slot) << Integer.SIZE | app.slot;
            }
        }
        Arrays.sort(order);
        int[] kept = new int[Math.min(candidates, model.learning.kept)];
        for (int i = 0; i < kept.length; i++) {
            kept[i] = (int) order[i];
        }
        return kept;
    }

    /** Puts the logits of so many slots at the start of {@code logits}, and that of any other app at its end. */
    private void score(float[] weights, int[] slots, int count, double[] logits) {
        logits[logits.length - 1] = scorer.steer(weights, features.context);
        for (int first = 0; first < count; first += scorer.lanes) {
            int n = Math.min(scorer.lanes, count - first);
            features.describe(slots, first, n, scorer.x);
            scorer.score(n);
            for (int lane = 0; lane < n; lane++) {
                logits[first + lane] = scorer.logits[lane];
            }
        }
    }

    /** Before any launch, the candidates share their probability as use of apps falls off: as one over the rank. */
    private static List<Suggestion> inOrderGiven(Set<String> given, List<String> scored, double total) {
        List<String> names = new ArrayList<>(given);
        names.retainAll(new HashSet<>(scored));
        double sum = 0;
        for (int rank = 1; rank <= names.size(); rank++) {
            sum += 1.0 / rank;
        }
        List<Suggestion> chances = new ArrayList<>();
        for (String name : names) {
            chances.add(new Suggestion(name, total / sum / (chances.size() + 1)));
        }
        return chances;
    }

    private static void softmax(double[] values) {
        double largest = Double.NEGATIVE_INFINITY;
        for (double value : values) {
            largest = Math.max(largest, value);
        }
        double sum = 0;
        for (int i = 0; i < values.length; i++) {
            values[i] = Math.exp(values[i] - largest);
            sum += values[i];
        }
        for (int i = 0; i < values.length; i++) {
            values[i] /= sum;
        }
    }
}
