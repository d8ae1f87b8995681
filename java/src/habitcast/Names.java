package habitcast;

import java.nio.charset.StandardCharsets;
import java.text.Normalizer;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.Set;

/** Apps' names, tidied as those in a log are. */
final class Names {
    /** The longest name, in UTF-8 bytes. It bounds the state. */
    private static final int MAX_BYTES = 4096;

    private Names() {}

    /** Returns the name without spaces around it, and with its accents composed. It is empty for null. */
    static String tidy(String given) {
        String name = given == null ? "" : given.trim();
        boolean plain = name.length() <= MAX_BYTES;
        for (int i = 0; plain && i < name.length(); i++) {
            plain = name.charAt(i) < 0x80;
        }
        if (plain) {
            return name;
        }
        name = Normalizer.normalize(name, Normalizer.Form.NFC);
        byte[] bytes = name.getBytes(StandardCharsets.UTF_8);
        if (bytes.length > MAX_BYTES || !name.equals(new String(bytes, StandardCharsets.UTF_8))) {
            throw new IllegalArgumentException("An app's name must be valid text of up to " + MAX_BYTES + " bytes");
        }
        return name;
    }

    /** Returns the distinct names, in the order given. */
    static Set<String> tidy(Collection<String> given) {
        Set<String> names = new LinkedHashSet<>();
        for (String name : given) {
            names.add(tidy(name));
        }
        names.remove("");
        return names;
    }
}
