package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stint/stint/service"
)

// configFile holds settings as text, under their flags' names.
type configFile struct {
	path   string
	values map[string]string
	// broken is why the file could not be read.
	broken error
}

// readConfig reads the named file, or else the user's own, which need not exist.
func readConfig(named string) (*configFile, error) {
	file := &configFile{path: cmp.Or(named, os.Getenv("STINT_CONFIG")), values: map[string]string{}}
	optional := file.path == ""
	if optional {
		dir, err := os.UserConfigDir()
		if err != nil {
			return file, nil // a user with no home has no file
		}
		file.path = filepath.Join(dir, "stint", "config.toml")
	}
	if _, err := os.Lstat(file.path); err != nil && optional {
		return file, nil // it is missing, or HOME is still another user's
	}
	source, err := os.Open(file.path)
	if err != nil {
		return nil, usagef("%v", err)
	}
	defer source.Close()
	var document map[string]any
	if err := toml.NewDecoder(transform.NewReader(source, unicode.BOMOverride(transform.Nop))).Decode(&document); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return nil, usagef("%s, line %d: %v (a line looks like: lease = \"30s\")", file.path, line, err)
		}
		return nil, usagef("%s: %v", file.path, err)
	}
	for key, value := range document {
		name := strings.ReplaceAll(strings.ToLower(key), "_", "-")
		if _, twice := file.values[name]; twice {
			return nil, usagef("%s: %s is given twice", file.path, name)
		}
		switch value := value.(type) {
		case string, int64, bool:
			file.values[name] = fmt.Sprint(value)
		case float64:
			file.values[name] = strconv.FormatFloat(value, 'f', -1, 64)
		default:
			return nil, usagef("%s: %.60q is not text, a number, true or false; settings stand at the top, in no [table]", file.path, key)
		}
	}
	return file, nil
}

// location returns a path that the file gives. A relative one starts at the file, and ~/ at the home directory.
func (f *configFile) location(name string) (string, error) {
	path := f.values[name]
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if path == "" || filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Abs(filepath.Join(filepath.Dir(f.path), path))
}

// apply gives each setting that has no flag its value from the environment, or else from the file.
func (f *configFile) apply(settings []service.Setting, flags *pflag.FlagSet) error {
	if f.broken != nil {
		return f.broken
	}
	known := []string{"dir", "socket"}
	for _, setting := range settings {
		known = append(known, setting.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(f.values)) {
		if !slices.Contains(known, name) {
			return usagef("%s: unknown setting %.60q; the settings are %s", f.path, name, strings.Join(known, ", "))
		}
	}
	for _, setting := range settings {
		source := "STINT_" + strings.ToUpper(strings.ReplaceAll(setting.Name, "-", "_"))
		value := os.Getenv(source)
		given := value != ""
		if !given {
			source = f.path + ": " + setting.Name
			value, given = f.values[setting.Name]
		}
		if !given || flags.Changed(setting.Name) {
			continue
		}
		if err := setting.Value.Set(strings.TrimSpace(value)); err != nil {
			if _, bare := errors.AsType[*strconv.NumError](err); bare {
				err = fmt.Errorf("%.60q is not %s", value, cmp.Or(textIf(setting.Value.Type() == "bool", "true or false"), "a whole number"))
			}
			return usagef("%s: %v", source, err)
		}
	}
	return nil
}
