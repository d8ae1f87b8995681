package habitcast;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * What to do with a ranking. An app keeps its place in a row or in memory until another leads it by a margin of
 * probability, since a change has a cost and a near tie gains nothing.
 *
 * <p>{@code chances} always has every app that may be chosen, likeliest first.
 */
final class Policies {
    private Policies() {}

    /** Returns the row that follows the one shown. */
    static List<String> row(List<String> shown, Map<String, Double> chances, int size, double margin) {
        List<String> places = new ArrayList<>(first(shown, size));
        for (String app : first(new ArrayList<>(chances.keySet()), size)) {
            if (places.contains(app)) {
                continue;
            }
            int weakest = weakest(places, chances);
            boolean gone = weakest >= 0 && !chances.containsKey(places.get(weakest));
            if (!gone && places.size() < size) {
                places.add(app);
            } else if (gone || chances.get(app) > chances.get(places.get(weakest)) + margin) {
                places.set(weakest, app);
            } else {
                break;
            }
        }
        places.retainAll(chances.keySet());
        return places;
    }

    /** Returns what to change so that at most {@code budget} apps are in memory. The one in use is never let go. */
    static Preload preload(
            Set<String> resident, final Map<String, Double> chances, int budget, String inUse, double margin) {
        List<String> spare = new ArrayList<>(resident);
        spare.remove(inUse);
        Collections.sort(spare, new Comparator<String>() {
            @Override
            public int compare(String one, String other) {
                return Double.compare(chance(chances, one, 0), chance(chances, other, 0));
            }
        });
        int room = budget - resident.size();
        // The apps to let go are always the first so many of the spare ones.
        int released = Math.max(-room, 0);
        List<String> load = new ArrayList<>();
        for (String app : first(new ArrayList<>(chances.keySet()), budget)) {
            if (resident.contains(app)) {
                continue;
            }
            boolean full = load.size() >= room;
            if (full && released >= spare.size()
                    || chances.get(app) <= (full ? chance(chances, spare.get(released), 0) : 0) + margin) {
                break;
            }
            load.add(app);
            released += full ? 1 : 0;
        }
        return new Preload(load, first(spare, released));
    }

    static <T> List<T> first(List<T> items, int count) {
        return items.subList(0, Math.min(count, items.size()));
    }

    /** The first place whose app can no longer be shown, or else that of the least likely; -1 if there is none. */
    private static int weakest(List<String> places, Map<String, Double> chances) {
        int weakest = -1;
        for (int place = 0; place < places.size(); place++) {
            if (weakest < 0 || chance(chances, places.get(place), -1) < chance(chances, places.get(weakest), -1)) {
                weakest = place;
            }
        }
        return weakest;
    }

    static double chance(Map<String, Double> chances, String app, double otherwise) {
        Double chance = chances.get(app);
        return chance == null ? otherwise : chance;
    }
}
