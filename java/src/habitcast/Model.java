package habitcast;

import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.List;

/** The content of a file from {@code habitcast apps export}. It never changes. */
final class Model {
    private static final int MAX_NAMES = 65_536;

    final Tables tables;
    final Layers layers;
    final Learner.Settings learning;
    /** Tells this model's learning from another's in a saved state. */
    final String fingerprint;
    final boolean learns;
    final boolean mergesRepeats;
    /** The span of believable times. */
    private final long earliest;
    private final long latest;
    /** An app that is back this soon after a keyboard or a dialog came up was never left. */
    final long coveredMillis;
    final double rowMargin;
    final double preloadMargin;
    /** Regular expressions for the well-known home screens, and for system dialogs. */
    final String homePattern;
    final String overlayPattern;
    /** In lower case: further home screens, and other apps whose events are passed over. */
    final List<String> home;
    final List<String> ignored;
    /** In lower case: real apps that are named like system screens. */
    final List<String> trusted;

    Model(InputStream in) throws IOException {
        FieldReader file = new FieldReader(FileKind.MODEL, in);
        tables = new Tables(file);
        layers = new Layers(file, tables);
        learning = new Learner.Settings(file);
        fingerprint = file.texts("fingerprint", 1, 1)[0];
        learns = file.whole("learns", 0, 1) == 1;
        mergesRepeats = file.whole("merge_repeats", 0, 1) == 1;
        earliest = (long) file.real("earliest_ms", 0, 1e15);
        latest = (long) file.real("latest_ms", earliest, 1e15);
        coveredMillis = (long) file.real("covered_ms", 0, 1e12);
        rowMargin = file.real("row_margin", 0, 1);
        preloadMargin = file.real("preload_margin", 0, 1);
        homePattern = file.texts("android.home", 1, 1)[0];
        overlayPattern = file.texts("android.overlay", 1, 1)[0];
        home = Arrays.asList(file.texts("home", 0, MAX_NAMES));
        ignored = Arrays.asList(file.texts("ignored", 0, MAX_NAMES));
        trusted = Arrays.asList(file.texts("trusted", 0, MAX_NAMES));
    }

    /** Whether a time can be right, and is not that of a phone that has lost its clock. */
    boolean believes(long time) {
        return earliest <= time && time < latest;
    }
}
