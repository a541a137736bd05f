package systemd

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Files are a machine's as a backup holds them, by absolute paths.
type Files interface {
	// Paths are sorted.
	Paths() []string
	// Text is "" for a file that is not there.
	Text(file string) string
}

// unitFolders are in the order in which systemd looks.
var unitFolders = []string{
	"/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system",
	"/usr/lib/systemd/system", "/lib/systemd/system",
}

var unitSetting = regexp.MustCompile(`(?m)^\s*(ExecStart|Environment|EnvironmentFile|WorkingDirectory|User)\s*=(.*)$`)

// FromFiles reads a unit as systemd would on a machine with this host name. It gives the zero Unit if there is none.
func FromFiles(files Files, name, hostname string) Unit {
	at := slices.IndexFunc(unitFolders, func(folder string) bool { return files.Text(folder+"/"+name) != "" })
	if at < 0 {
		return Unit{}
	}
	fragment, dropIns := unitFolders[at]+"/"+name, dropInsOf(files, name)
	settings := map[string][]string{}
	for _, file := range append([]string{fragment}, dropIns...) {
		text := strings.NewReplacer("\\\n", " ", "%H", hostname).Replace(files.Text(file))
		for _, match := range unitSetting.FindAllStringSubmatch(text, -1) {
			key, value := match[1], strings.TrimSpace(match[2])
			settings[key] = append(settings[key], value)
			if value == "" {
				settings[key] = nil
			}
		}
	}
	u := Unit{Name: name, shown: asShown(fragment, dropIns, settings)}
	var environment []string
	for _, file := range u.environmentFiles() {
		environment = append(environment, files.Text(file))
	}
	u.Program = u.started(nil, strings.Join(environment, "\n"))
	return u
}

func dropInsOf(files Files, name string) []string {
	dropIns := slices.DeleteFunc(files.Paths(), func(file string) bool {
		folder := path.Dir(file)
		isUnits := path.Base(folder) == name+".d" && slices.Contains(unitFolders, path.Dir(folder))
		return !isUnits || path.Ext(file) != ".conf"
	})
	slices.SortStableFunc(dropIns, func(a, b string) int { return strings.Compare(path.Base(a), path.Base(b)) })
	return dropIns
}

// asShown gives what `systemctl show` would print.
func asShown(fragment string, dropIns []string, settings map[string][]string) string {
	command := strings.NewReplacer(`"`, "", "'", "").Replace(strings.Join(settings["ExecStart"], " "))
	lines := []string{
		"LoadState=loaded",
		"FragmentPath=" + fragment,
		"DropInPaths=" + strings.Join(dropIns, " "),
		"ExecStart={ argv[]=" + strings.TrimLeft(command, "-+!:") + " ; ignore_errors=no }",
		"Environment=" + strings.Join(settings["Environment"], " "),
	}
	for _, key := range []string{"WorkingDirectory", "User"} {
		if values := settings[key]; len(values) > 0 {
			lines = append(lines, key+"="+values[len(values)-1])
		}
	}
	for _, file := range settings["EnvironmentFile"] {
		lines = append(lines, "EnvironmentFiles="+strings.TrimPrefix(file, "-")+" (ignore_errors=no)")
	}
	return strings.Join(lines, "\n")
}

// User is known only of a unit from FromFiles.
func (u Unit) User() string { return u.property("User") }
