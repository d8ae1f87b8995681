package habitcast;

import java.util.HashSet;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;

/** Keeps out what is no app to forecast: home screens, keyboards, system dialogs, and whatever the model ignores. */
final class Screening {
    private final Model model;
    /** In lower case, home screens beyond the well-known ones. */
    private final Set<String> home;
    /** These wait until they are needed, since compiling them takes longer than the rest of loading. */
    private Pattern homePattern;
    private Pattern overlayPattern;

    Screening(Model model) {
        this.model = model;
        home = new HashSet<>(model.home);
    }

    void addHome(String name) {
        home.add(lower(name));
    }

    boolean isHome(String name) {
        if (homePattern == null) {
            homePattern = Pattern.compile(model.homePattern);
        }
        return home.contains(lower(name)) || homePattern.matcher(lower(name)).matches();
    }

    boolean isOverlay(String name) {
        if (overlayPattern == null) {
            overlayPattern = Pattern.compile(model.overlayPattern);
        }
        return overlayPattern.matcher(lower(name)).matches();
    }

    /** Returns whether an event counts, and notes in the state whether the last app is still in front. */
    boolean admits(State state, long time, Event event, String name) {
        if (home.contains(lower(name)) || model.ignored.contains(lower(name))) {
            return false;
        }
        long covered = state.covered;
        state.covered = Device.NONE;
        if (event != Event.LAUNCH) {
            return true;
        }
        if (!model.trusted.contains(lower(name))) {
            if (isOverlay(name)) {
                state.covered = covered == Device.NONE ? Device.NONE : time;
                return false;
            }
            if (isHome(name)) {
                return false;
            }
        }
        state.covered = State.IN_FRONT;
        boolean neverLeft = covered > State.IN_FRONT && time - covered < model.coveredMillis;
        return !((neverLeft || model.mergesRepeats) && name.equals(state.device.lastApp()));
    }

    private static String lower(String name) {
        return name.toLowerCase(Locale.ROOT);
    }
}
