# The phone library. Every target but `weights` needs only a JDK, version 17 or later.
BUILD ?= ../build
PYTHON ?= ../.venv/bin/python

SOURCES := $(sort $(wildcard src/habitcast/*.java))
WEIGHTS := resources/habitcast/built-in.bin
JAR := $(BUILD)/habitcast.jar
# The one lint left out is the remark of newer JDKs that release 8 is old.
JAVAC := javac --release 8 -encoding UTF-8 -Xlint:all,-options -Werror

.PHONY: jar check docs weights

jar: $(JAR)

check: $(BUILD)/java/tools

# A fixed date and order, and no manifest that names the JDK, make the same sources give the same bytes.
$(JAR): $(SOURCES) $(WEIGHTS) ../LICENSE Makefile
	rm -rf $(BUILD)/java/classes
	mkdir -p $(BUILD)/java/classes/META-INF
	$(JAVAC) -Xdoclint:all/protected -Xdoclint:reference,syntax/private -d $(BUILD)/java/classes $(SOURCES)
	cp $(WEIGHTS) $(BUILD)/java/classes/habitcast/
	cp ../LICENSE $(BUILD)/java/classes/META-INF/LICENSE-habitcast
	cd $(BUILD)/java/classes && jar --create --no-manifest --date 2020-01-01T00:00:00Z --file ../../habitcast.jar \
		$$(LC_ALL=C ls META-INF/* habitcast/*)

# The programs that Python's tests and benchmark drive. They see only the public interface.
$(BUILD)/java/tools: $(JAR) $(wildcard tools/*.java)
	rm -rf $@
	mkdir -p $@
	$(JAVAC) -cp $(JAR) -d $@ tools/*.java || { rm -rf $@; exit 1; }

docs:
	javadoc -quiet --release 8 -encoding UTF-8 -Werror -d $(BUILD)/javadoc $(SOURCES)

# Run this after a change to the shipped weights, to `habit`'s tables or to Android's package lists.
weights:
	$(PYTHON) -m habitcast apps export --out $(WEIGHTS)
