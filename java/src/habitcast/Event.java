package habitcast;

import java.util.Arrays;
import java.util.Locale;

/** The kinds of event. Most set one column of the device's moment: to a value, or with none, to the time. */
enum Event {
    LAUNCH(Device.NONE, Device.NONE),
    NOTIFICATION(Device.NONE, Device.NONE),
    SCREEN_ON(Device.SCREEN_ON, Device.NONE),
    SCREEN_OFF(Device.SCREEN_OFF, Device.NONE),
    HEADSET_ON(Device.HEADSET, 1),
    HEADSET_OFF(Device.HEADSET, 0),
    WIFI_ON(Device.WIFI, 1),
    WIFI_OFF(Device.WIFI, 0),
    CHARGING_ON(Device.CHARGING, 1),
    CHARGING_OFF(Device.CHARGING, 0),
    INSTALL(Device.NONE, 0),
    UPDATE(Device.NONE, 1),
    UNINSTALL(Device.NONE, Device.NONE);

    final int column;
    final int value;
    /** Its name in a log. */
    final String label = name().toLowerCase(Locale.ROOT);

    Event(int column, int value) {
        this.column = column;
        this.value = value;
    }

    /** The kind with this name, in any letter case and with a space or a hyphen for the underscore. */
    static Event named(String name) {
        String label = name.trim().replace(' ', '_').replace('-', '_');
        for (Event event : values()) {
            if (event.label.equalsIgnoreCase(label)) {
                return event;
            }
        }
        throw new IllegalArgumentException("Unknown event '" + name + "'. Give one of " + Arrays.toString(values()));
    }

    @Override
    public String toString() {
        return label;
    }
}
