package habitcast;

import static habitcast.Device.NONE;

import java.util.Arrays;

/** What the scorer is told of one query and of its candidates. Nothing here is learned. */
final class Features {
    /** The imagined launches of every app, which keep the log of its count finite. */
    private static final float UNSEEN_USES = 0.1f;

    private final Tables tables;
    private final Device device;
    private final History history;
    private final Moment query;
    /** Whether the query sees the notifications that the device holds. */
    private boolean hearsHeld;

    /** By weighting, and then by slot or by role. */
    private final float[][] bySlot;
    private final float[][] roleShares;
    private final float[] logTotals;
    /** The part of each app's plain count that is added to its sums. */
    private float prior;

    /** The features of the query. */
    final float[] context;

    Features(Tables tables, Device device) {
        this.tables = tables;
        this.device = device;
        history = new History(tables, device);
        query = new Moment(tables);
        bySlot = new float[tables.weightings.length][0];
        roleShares = new float[tables.weightings.length][Tables.ROLES + 1];
        logTotals = new float[tables.weightings.length];
        context = new float[tables.contextScales.length];
    }

    /** Turns to a query at a time, or with {@code Device.NONE}, at any time after the last event. */
    void ask(long time, long utcOffset, int candidates) {
        long[] row = device.moment.clone();
        hearsHeld = device.heldLast != NONE && (time == NONE || time > row[Device.TIME]);
        if (hearsHeld) {
            row[Device.NOTIFIED] = row[Device.TIME];
            row[Device.NOTIFIED_APP] = device.heldLast;
        }
        if (time != NONE) {
            row[Device.TIME] = time;
            row[Device.UTC_OFFSET] = utcOffset;
        }
        row[Device.APP] = NONE;
        history.catchUp();
        history.measure(query, row);
        prior = tables.smoothing / (history.size() + tables.smoothing + 2);

        int at = 0;
        for (int k = 0; k < bySlot.length; k++) {
            sum(k);
            context[at++] = logTotals[k];
        }
        context[at++] = log(1 + candidates);
        for (int measure : tables.context) {
            context[at++] = query.measures[measure];
        }
        context[at] = time == NONE ? 0 : 1;
        for (int i = 0; i < context.length; i++) {
            context[i] = (float) (context[i] * tables.contextScales[i] + tables.contextShifts[i]);
        }
    }

    /** The number of a slot's last launch, or {@code Device.NONE}. */
    int lastUse(int slot) {
        return history.lastUse[slot];
    }

    /** Writes the features of {@code n} slots to {@code x}. The slot after the last is an app that was never seen. */
    void describe(int[] slots, int first, int n, float[][] x) {
        for (int lane = 0; lane < n; lane++) {
            describe(slots[first + lane], x, lane);
        }
        for (int feature = 0; feature < x.length; feature++) {
            Lanes.scale(x[feature], (float) tables.appScales[feature], (float) tables.appShifts[feature], n);
        }
    }

    private void describe(int slot, float[][] x, int lane) {
        float uses = history.uses[slot];
        float smoothed = prior * (uses + UNSEEN_USES);
        float logSmoothed = log(smoothed);
        int role = query.roleOf(slot);
        int at = 0;
        for (int k = 0; k < bySlot.length; k++) {
            float sum = bySlot[k][slot];
            x[at++][lane] = (sum == 0 ? logSmoothed : log(sum + smoothed)) - logTotals[k];
        }
        for (float[] shares : roleShares) {
            x[at++][lane] = shares[role];
        }
        for (int t = 0; t < history.traitSums.length; t++) {
            x[at++][lane] = log((tables.traitsImagined[t] + history.traitSums[t][slot]) / (uses + 1));
        }
        setTimes(slot);
        for (int span = 0; span < tables.appSpans.names.length; span++) {
            x[at++][lane] = tables.appSpans.value(span, query.times);
        }
        x[at++][lane] = log(uses == 0 ? 2 * tables.window : history.size() - lastUse(slot));
        x[at++][lane] = log(uses + UNSEEN_USES);
        for (int each = 0; each < Tables.ROLES; each++) {
            x[at++][lane] = query.measures[each] == slot ? 1 : 0;
        }
    }

    private void sum(int k) {
        float[] byRole = roleShares[k];
        if (k == 0) {
            bySlot[k] = history.uses;
            System.arraycopy(history.roleUses, 0, byRole, 0, byRole.length);
        } else {
            if (bySlot[k].length != history.uses.length) {
                bySlot[k] = new float[history.uses.length];
            }
            Arrays.fill(bySlot[k], 0);
            Arrays.fill(byRole, 0);
            history.sum(k, query, bySlot[k], byRole);
        }
        float total = tables.smoothing;
        for (float sum : byRole) {
            total += sum;
        }
        logTotals[k] = log(total);
        for (int role = 0; role < byRole.length; role++) {
            byRole[role] = log(byRole[role] + prior * (history.roleUses[role] + UNSEEN_USES)) - logTotals[k];
        }
    }

    private void setTimes(int slot) {
        long[] times = query.times;
        int used = lastUse(slot);
        times[Tables.USED] = used == NONE ? NONE : history.timeOf(used);
        times[Tables.LEFT] = used == NONE ? NONE : used + 1 < history.size() ? history.timeOf(used + 1) : times[0];
        Device.App app = slot < device.slots.size() ? device.slots.get(slot) : null;
        times[Tables.INSTALLED] = app == null ? NONE : app.installed;
        times[Tables.POSTED] = app == null ? NONE : app.held && hearsHeld ? device.moment[Device.TIME] : app.posted;
    }

    private static float log(double value) {
        return (float) Math.log(value);
    }
}
