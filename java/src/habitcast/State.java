package habitcast;

import static habitcast.Device.APP;
import static habitcast.Device.NONE;
import static habitcast.Device.WIDTH;

import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** All that a ranker has observed and learned, and its file. docs/device-files.md lists the fields. */
final class State {
    /** In the file, the moment has two more columns after {@code APP}: the kind of install, and a zero. */
    private static final int QUERY_WIDTH = WIDTH + 2;
    private static final int CANDIDATE = 0, INSTALLED = 1, POSTED = 3, APP_WIDTH = 4;

    static final long IN_FRONT = 0;

    final Device device;
    final AndroidCleaner cleaner;
    /** {@code IN_FRONT} if the last event was a launch; the time of a dialog that has come up since; or else -1. */
    long covered = NONE;
    /** The row of suggestions that was given last. */
    List<String> row = new ArrayList<>();
    /** Null until the first lesson. */
    Learner learner;

    State(Model model) {
        device = new Device(model.tables);
        cleaner = new AndroidCleaner();
    }

    State(Model model, InputStream in) throws IOException {
        FieldReader file = new FieldReader(FileKind.STATE, in);
        device = new Device(model.tables);
        readApps(file, model.tables.mostSlots);
        readLaunches(file, model.tables.window);
        covered = file.longs("covered", 1, 1)[0];
        row.addAll(Arrays.asList(file.texts("row", 0, model.tables.mostSlots)));
        cleaner = new AndroidCleaner(file);
        learner = Learner.read(file, model);
    }

    void forget(String name) {
        covered = name.equals(device.lastApp()) ? NONE : covered;
        device.forget(name);
        cleaner.forget(name);
        Collections.replaceAll(row, name, ""); // An empty place, so that no other app moves.
    }

    FieldWriter write() {
        FieldWriter file = new FieldWriter(FileKind.STATE);
        writeApps(file);
        writeLaunches(file);
        file.longs("covered", covered);
        file.texts("row", row);
        cleaner.write(file);
        if (learner == null) {
            file.texts("learned.model", Collections.emptyList());
        } else {
            learner.write(file);
        }
        return file;
    }

    private void readApps(FieldReader file, int most) throws InvalidFileException {
        String[] names = file.texts("names", 0, most);
        int count = names.length;
        long[] table = file.longs("apps", count * APP_WIDTH, count * APP_WIDTH);
        for (int slot = 0; slot < count; slot++) {
            Device.App app = new Device.App(names[slot], slot);
            file.require(within(table[slot * APP_WIDTH + CANDIDATE], 0, 2), "table of apps");
            app.candidate = table[slot * APP_WIDTH + CANDIDATE] == 1;
            app.installed = table[slot * APP_WIDTH + INSTALLED];
            app.posted = table[slot * APP_WIDTH + POSTED];
            device.slots.add(app);
        }
        for (int slot : file.ints("stalest", count, count)) {
            file.require(within(slot, 0, count), "order of use");
            device.byName.put(names[slot], device.slots.get(slot));
        }
        file.require(device.byName.size() == count, "list of names");
        for (int slot : file.ints("held", 0, count)) {
            file.require(within(slot, 0, count), "list of notifications");
            device.slots.get(slot).held = true;
        }
        device.heldLast = file.ints("held.last", 1, 1)[0];
        file.require(within(device.heldLast, NONE, count), "list of notifications");
    }

    private void writeApps(FieldWriter file) {
        int count = device.slots.size();
        List<String> names = new ArrayList<>();
        long[] table = new long[count * APP_WIDTH];
        int[] held = new int[count];
        int holders = 0;
        for (Device.App app : device.slots) {
            names.add(app.name);
            table[app.slot * APP_WIDTH + CANDIDATE] = app.candidate ? 1 : 0;
            table[app.slot * APP_WIDTH + INSTALLED] = app.installed;
            table[app.slot * APP_WIDTH + POSTED] = app.posted;
            if (app.held) {
                held[holders++] = app.slot;
            }
        }
        int[] stalest = new int[count];
        int at = 0;
        for (Device.App app : device.byName.values()) {
            stalest[at++] = app.slot;
        }
        file.texts("names", names);
        file.ints("stalest", stalest);
        file.longs("apps", table);
        file.ints("held", Arrays.copyOf(held, holders));
        file.ints("held.last", device.heldLast);
    }

    private void readLaunches(FieldReader file, int window) throws InvalidFileException {
        long[] table = file.longs("launches", 0, window * WIDTH);
        file.require(table.length % WIDTH == 0, "table of launches");
        for (int start = 0; start < table.length; start += WIDTH) {
            long[] launch = Arrays.copyOfRange(table, start, start + WIDTH);
            file.require(isSound(launch) && launch[APP] != NONE, "table of launches");
            device.launches.add(launch);
        }
        long[] query = file.longs("query", QUERY_WIDTH, QUERY_WIDTH);
        System.arraycopy(query, 0, device.moment, 0, APP + 1);
        System.arraycopy(query, APP + 3, device.moment, APP + 1, WIDTH - APP - 1);
        device.installKind = query[APP + 1];
        file.require(isSound(device.moment) && within(device.installKind, NONE, 2), "query");
    }

    private void writeLaunches(FieldWriter file) {
        long[] table = new long[device.launches.size() * WIDTH];
        for (int j = 0; j < device.launches.size(); j++) {
            System.arraycopy(device.launches.get(j), 0, table, j * WIDTH, WIDTH);
        }
        long[] query = new long[QUERY_WIDTH];
        System.arraycopy(device.moment, 0, query, 0, APP + 1);
        System.arraycopy(device.moment, APP + 1, query, APP + 3, WIDTH - APP - 1);
        query[APP + 1] = device.installKind;
        file.longs("launches", table);
        file.longs("query", query);
    }

    private boolean isSound(long[] moment) {
        int count = device.slots.size();
        return within(moment[APP], NONE, count) && within(moment[Device.NOTIFIED_APP], NONE, count)
                && within(moment[Device.HEADSET], NONE, 2) && within(moment[Device.WIFI], NONE, 2)
                && within(moment[Device.CHARGING], NONE, 2);
    }

    private static boolean within(long value, int low, int end) {
        return low <= value && value < end;
    }
}
