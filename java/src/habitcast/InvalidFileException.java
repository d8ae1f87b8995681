package habitcast;

import java.io.IOException;

/** Thrown for a model or a saved state that is cut short, altered, too new, or another kind of file. */
public final class InvalidFileException extends IOException {
    private static final long serialVersionUID = 1L;

    InvalidFileException(String message) {
        super(message);
    }
}
