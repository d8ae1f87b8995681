package habitcast;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The raw facts that a device keeps: its latest launches, the moment of its last event, and its apps by slot. */
final class Device {
    /** A time, slot or state that does not exist. */
    static final int NONE = -1;

    /** The columns of a launch. {@link #moment} has the same, with the last installed app for {@code APP}. */
    static final int TIME = 0, UTC_OFFSET = 1, SCREEN_ON = 2, SCREEN_OFF = 3, HEADSET = 4, WIFI = 5, APP = 6;
    static final int CHARGING = 7, NOTIFIED = 8, NOTIFIED_APP = 9, WIDTH = 10;

    /** What is known of one app. */
    static final class App {
        final String name;
        int slot;
        boolean candidate;
        long installed = NONE;
        long posted = NONE;
        /** Whether it posted a notification at the time of the last event, which waits for the clock to move. */
        boolean held;

        App(String name, int slot) {
            this.name = name;
            this.slot = slot;
        }
    }

    private final Tables tables;
    final List<App> slots = new ArrayList<>();
    /** The app that has gone longest without a launch or an install is first. */
    final Map<String, App> byName = new LinkedHashMap<>();
    /** Rows of {@code WIDTH} values, oldest first. */
    final List<long[]> launches = new ArrayList<>();
    final long[] moment = new long[WIDTH];
    long installKind = NONE;
    /** The slot of the last notification that is held. */
    int heldLast = NONE;
    /** Grows whenever launches are taken out, which changes the facts of those that stay. */
    int rewrites;

    Device(Tables tables) {
        this.tables = tables;
        Arrays.fill(moment, NONE);
        moment[UTC_OFFSET] = 0;
    }

    int slotOf(String name) {
        App app = byName.get(name);
        return app == null ? NONE : app.slot;
    }

    /** The name of the app that was launched last, or null. */
    String lastApp() {
        return launches.isEmpty() ? null : slots.get((int) launches.get(launches.size() - 1)[APP]).name;
    }

    /** Moves to the time of the next event. A launch with a notification's time stamp may be what caused it. */
    void advance(long time, long utcOffset) {
        if (heldLast != NONE && time != moment[TIME]) {
            for (App app : slots) {
                app.posted = app.held ? moment[TIME] : app.posted;
                app.held = false;
            }
            moment[NOTIFIED] = moment[TIME];
            moment[NOTIFIED_APP] = heldLast;
            heldLast = NONE;
        }
        moment[TIME] = time;
        moment[UTC_OFFSET] = utcOffset;
    }

    /** Takes in an event at the time given to {@link #advance}. */
    void record(Event event, String name) {
        boolean gains = name != null && (event == Event.LAUNCH || event == Event.INSTALL);
        App app = gains ? open(name) : byName.get(name);
        if (gains && (event == Event.INSTALL || !app.candidate)) {
            app.candidate = true;
            app.installed = event == Event.INSTALL ? moment[TIME] : NONE;
        }
        if (event == Event.LAUNCH) {
            append(app.slot);
        } else if (event == Event.INSTALL || event == Event.UPDATE) {
            installKind = event.value;
            moment[APP] = app == null ? NONE : app.slot;
        } else if (event == Event.UNINSTALL && app != null) {
            app.candidate = false;
            app.installed = NONE;
        } else if (event == Event.NOTIFICATION && app != null) {
            app.held = true;
            heldLast = app.slot;
        } else if (event.column != NONE) {
            moment[event.column] = event.value == NONE ? moment[TIME] : event.value;
        }
    }

    /** Removes every trace of an app, and closes the gap among the slots. */
    void forget(String name) {
        App gone = byName.remove(name);
        if (gone == null) {
            return;
        }
        slots.remove(gone.slot);
        int lastHolder = NONE;
        for (App app : slots) {
            app.slot = (int) moved(app.slot, gone);
            lastHolder = app.held ? app.slot : lastHolder;
        }
        heldLast = heldLast == gone.slot ? lastHolder : (int) moved(heldLast, gone);
        List<long[]> rows = new ArrayList<>(launches);
        launches.clear();
        for (long[] row : rows) {
            if (row[APP] != gone.slot) {
                launches.add(without(gone, row));
            }
        }
        without(gone, moment);
        rewrites++;
    }

    private static long[] without(App gone, long[] row) {
        row[NOTIFIED] = row[NOTIFIED_APP] == gone.slot ? NONE : row[NOTIFIED];
        row[NOTIFIED_APP] = moved(row[NOTIFIED_APP], gone);
        row[APP] = moved(row[APP], gone);
        return row;
    }

    private static long moved(long slot, App gone) {
        return slot == gone.slot ? NONE : slot > gone.slot ? slot - 1 : slot;
    }

    private void append(int slot) {
        if (launches.size() == tables.window) {
            launches.subList(0, tables.step).clear();
            rewrites++;
        }
        long[] row = moment.clone();
        row[APP] = slot;
        launches.add(row);
    }

    /** Finds an app or gives it a slot, which is that of the stalest app once all are taken. */
    private App open(String name) {
        App app = byName.remove(name);
        if (app == null && slots.size() < tables.mostSlots) {
            app = new App(name, slots.size());
            slots.add(app);
        } else if (app == null) {
            app = new App(name, byName.remove(byName.keySet().iterator().next()).slot);
            slots.set(app.slot, app);
        }
        byName.put(name, app);
        return app;
    }
}
