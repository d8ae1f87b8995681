package habitcast;

import java.util.Collection;
import java.util.Collections;
import java.util.Set;

/**
 * Which apps a {@link Ranker} may suggest. Instances are immutable, so one can be kept until the apps change.
 *
 * <pre>{@code
 * Choices choices = Choices.among(installed).excluding(hidden).pinning(favourites);
 * }</pre>
 */
public final class Choices {
    private static final Choices SEEN = new Choices(null, Collections.emptySet(), Collections.emptySet());

    /** Null for the apps that the ranker has seen. */
    final Set<String> candidates;
    final Set<String> excluded;
    final Set<String> pinned;

    private Choices(Set<String> candidates, Set<String> excluded, Set<String> pinned) {
        this.candidates = candidates;
        this.excluded = excluded;
        this.pinned = pinned;
    }

    /**
     * Chooses among the apps that have been launched or installed, and not removed since. This is the default.
     *
     * @return those choices
     */
    public static Choices seen() {
        return SEEN;
    }

    /**
     * Chooses among these apps, whether or not they have been seen. Of those never seen, the first 2,000 count.
     *
     * @param candidates the apps on the device. Before any launch, their order is taken as the order of likelihood
     * @return those choices
     */
    public static Choices among(Collection<String> candidates) {
        return new Choices(Names.tidy(candidates), SEEN.excluded, SEEN.pinned);
    }

    /**
     * Leaves apps out, which changes no probability.
     *
     * @param apps the apps to leave out, in place of any given before
     * @return new choices
     */
    public Choices excluding(Collection<String> apps) {
        return new Choices(candidates, Names.tidy(apps), pinned);
    }

    /**
     * Puts apps first in a ranking or a row, which changes no probability. A pin outlasts everything but the app's
     * removal or exclusion.
     *
     * @param apps the apps for the first places, in order, in place of any given before
     * @return new choices
     */
    public Choices pinning(Collection<String> apps) {
        return new Choices(candidates, excluded, Names.tidy(apps));
    }
}
