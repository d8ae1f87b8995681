package habitcast;

import java.nio.charset.StandardCharsets;

/** The two kinds of file. Both are named arrays between a header and a checksum. */
enum FileKind {
    MODEL("HABITMOD", 1, "model", "Make it again with `habitcast apps export`."),
    STATE("HABITSTA", 2, "saved state", "Go on without it, and the ranker learns afresh.");

    /** The codes of the types that a field can have. */
    static final byte INTS = 'i', LONGS = 'l', HALVES = 'h', FLOATS = 'f', DOUBLES = 'd', TEXTS = 't';

    final byte[] magic;
    final int version;
    private final String title;
    private final String remedy;

    FileKind(String magic, int version, String title, String remedy) {
        this.magic = magic.getBytes(StandardCharsets.US_ASCII);
        this.version = version;
        this.title = title;
        this.remedy = remedy;
    }

    InvalidFileException invalid(String fault) {
        return invalid(fault, remedy);
    }

    InvalidFileException invalid(String fault, String otherRemedy) {
        return new InvalidFileException("Cannot read the " + title + ": " + fault + ". " + otherRemedy);
    }
}
