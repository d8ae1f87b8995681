package habitcast;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** What a model knows of a candidate, as the tables in its file. docs/apps-method.md gives their meaning. */
final class Tables {
    static final int MAX_ROWS = 64;

    /** A moment's times, and then those of one app. */
    private static final List<String> TIMES = Arrays.asList(
            "time", "screen_on", "screen_off", "notified", "last_time", "earlier_time",
            "used", "left", "installed", "posted");
    static final int USED = 6, LEFT = 7, INSTALLED = 8, POSTED = 9, TIME_COUNT = 10;

    /** The measures of a moment that are not spans. The first four are the roles. */
    private static final List<String> MEASURES = Arrays.asList(
            "last", "second", "third", "notifier", "is_last", "is_second", "is_third", "is_notifier",
            "repeated", "position", "headset", "wifi", "charging", "hour", "day");
    static final int ROLES = 4, REPEATED = 8, POSITION = 9, HEADSET = 10, WIFI = 11, CHARGING = 12, HOUR = 13, DAY = 14;
    static final int FIRST_SPAN = 15;

    final int window;
    final int step;
    final int mostSlots;
    final long freshMillis;
    final float smoothing;
    final Spans spans;
    final Spans appSpans;
    final int[] factMeasures;
    final double[] factScales;
    final Weighting[] weightings;
    final int[] traitMeasures;
    final double[] traitsAhead;
    final double[] traitsImagined;
    /** The measures of the query that the scorer reads. */
    final int[] context;
    final double[] appScales;
    final double[] appShifts;
    final double[] contextScales;
    final double[] contextShifts;

    Tables(FieldReader file) throws InvalidFileException {
        window = file.whole("window", 2, 8192);
        step = file.whole("step", 1, window);
        mostSlots = file.whole("most_slots", 1, 8192);
        freshMillis = (long) file.real("fresh_ms", 0, 1e12);
        smoothing = (float) file.real("smoothing", 1e-6, 1e6);
        spans = new Spans(file, "spans", TIMES.subList(0, USED));
        appSpans = new Spans(file, "app_spans", TIMES);
        List<String> measures = new ArrayList<>(MEASURES);
        measures.addAll(Arrays.asList(spans.names));

        List<String> facts = Arrays.asList(file.texts("facts", 0, MAX_ROWS));
        factMeasures = file.places("facts.measure", facts.size(), facts.size(), measures);
        factScales = file.reals("facts.scale", facts.size());
        weightings = Weighting.readAll(file, facts, window);

        traitMeasures = file.places("traits.measure", 0, MAX_ROWS, measures);
        traitsAhead = file.reals("traits.ahead", traitMeasures.length);
        traitsImagined = file.reals("traits.imagined", traitMeasures.length);
        for (int t = 0; t < traitMeasures.length; t++) {
            file.require(traitsImagined[t] > 0 && (traitsAhead[t] == 0 || traitsAhead[t] == 1), "traits");
        }
        context = file.places("context", 0, MAX_ROWS, measures);

        int appFeatures = 2 * weightings.length + traitMeasures.length + appSpans.names.length + 2 + ROLES;
        appScales = file.reals("app_scales", appFeatures);
        appShifts = file.reals("app_shifts", appFeatures);
        contextScales = file.reals("context_scales", weightings.length + context.length + 2);
        contextShifts = file.reals("context_shifts", contextScales.length);
    }
}
