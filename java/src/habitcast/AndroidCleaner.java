package habitcast;

import java.util.Arrays;

/**
 * Says which of Android's raw usage events are launches, notifications and screen changes.
 *
 * <p>Android reports a resume for each activity, so a run of one package's resumes is one launch unless the home
 * screen or a dark screen came between.
 */
final class AndroidCleaner {
    /** The types of {@code android.app.usage.UsageEvents.Event} that matter here. */
    private static final int RESUMED = 1, NOTIFICATION_INTERRUPTION = 12;
    private static final int SCREEN_INTERACTIVE = 15, SCREEN_NON_INTERACTIVE = 16, DEVICE_SHUTDOWN = 26;

    private final RecentEvents recent;
    /** The app in front and the last screen event, or empty. */
    private String front = "";
    private String screen = "";

    AndroidCleaner() {
        recent = new RecentEvents();
    }

    AndroidCleaner(FieldReader file) throws InvalidFileException {
        recent = new RecentEvents(file);
        String[] state = file.texts("android.cleaner", 2, 2);
        front = state[0];
        screen = state[1];
    }

    void write(FieldWriter file) {
        file.texts("android.cleaner", Arrays.asList(front, screen));
        recent.write(file);
    }

    /** Returns the kind of this event, or null if it is to be dropped. */
    Event feed(long time, String name, int type, Screening system) {
        boolean matters = type == RESUMED || type == NOTIFICATION_INTERRUPTION || type == SCREEN_INTERACTIVE
                || type == SCREEN_NON_INTERACTIVE || type == DEVICE_SHUTDOWN;
        if (!matters || !recent.add(time, type, name)) {
            return null;
        }
        switch (type) {
            case RESUMED:
                return resume(name, system);
            case NOTIFICATION_INTERRUPTION:
                return name.isEmpty() || system.isHome(name) || system.isOverlay(name) ? null : Event.NOTIFICATION;
            case SCREEN_INTERACTIVE:
                return screen(Event.SCREEN_ON);
            case SCREEN_NON_INTERACTIVE:
                front = "";
                return screen(Event.SCREEN_OFF);
            default:
                front = "";
                screen = "";
                return null;
        }
    }

    void forget(String name) {
        front = front.equals(name) ? "" : front;
    }

    private Event resume(String name, Screening system) {
        if (name.isEmpty() || name.equals(front) || system.isOverlay(name)) {
            return null;
        }
        front = system.isHome(name) ? "" : name;
        return front.isEmpty() ? null : Event.LAUNCH;
    }

    /** An unlock after a wake, or a second profile's copy of an event, changes nothing. */
    private Event screen(Event event) {
        boolean repeated = screen.equals(event.label);
        screen = event.label;
        return repeated ? null : event;
    }
}
