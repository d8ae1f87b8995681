package habitcast;

import java.util.Collections;
import java.util.List;

/** What to change among the apps in memory, from {@link Ranker#preload}. Instances are immutable. */
public final class Preload {
    private final List<String> load;
    private final List<String> release;

    Preload(List<String> load, List<String> release) {
        this.load = Collections.unmodifiableList(load);
        this.release = Collections.unmodifiableList(release);
    }

    /**
     * Returns the apps to load.
     *
     * @return their names, likeliest first
     */
    public List<String> load() {
        return load;
    }

    /**
     * Returns the apps to let go.
     *
     * @return their names, least likely first
     */
    public List<String> release() {
        return release;
    }

    @Override
    public String toString() {
        return "Preload(load=" + load + ", release=" + release + ")";
    }
}
