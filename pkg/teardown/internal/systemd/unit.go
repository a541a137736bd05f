// Package systemd reads a machine's units, and the command lines that they run.
package systemd

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/program"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

const properties = "LoadState,ActiveState,UnitFileState,MainPID,ExecStart,Environment,EnvironmentFiles," +
	"WorkingDirectory,FragmentPath,DropInPaths,ActiveEnterTimestampMonotonic,KillMode,BoundBy"

// Unit is what `systemctl show` says of one. The zero value is a unit that the machine lacks.
type Unit struct {
	// Program is set by Read, and not by Show.
	program.Program
	Name  string
	shown string
	// variables are its environment. ReadDeclared sets them.
	variables map[string]string
}

// Show gives the units in the order of their names.
func Show(ctx context.Context, conn *remote.Conn, names ...string) ([]Unit, error) {
	shown, err := conn.Do(ctx, remote.ShowUnits.With(append([]string{properties}, names...)...))
	if err != nil {
		return nil, err
	}
	blocks := strings.Split(strings.TrimSpace(shown), "\n\n")
	if len(blocks) != len(names) {
		return nil, fmt.Errorf("systemctl showed %d units for %d", len(blocks), len(names))
	}
	units := make([]Unit, len(names))
	for i, name := range names {
		units[i] = Unit{Name: name, shown: blocks[i]}
	}
	return units, nil
}

// Read gives those of the units that the machine has, with the flags of each one's process or else of its file.
// A unit's program must have the unit's name.
func Read(ctx context.Context, conn *remote.Conn, names ...string) (map[string]Unit, error) {
	units, err := Show(ctx, conn, names...)
	if err != nil {
		return nil, err
	}
	units = slices.DeleteFunc(units, func(u Unit) bool { return !u.IsLoaded() && !u.IsActive() })
	var questions []remote.Question
	commandLines := make([]string, len(units))
	environments := make([][]string, len(units))
	for i, u := range units {
		process := remote.ReadCommandLine.With(strings.TrimSuffix(u.Name, ".service"), u.property("MainPID"))
		questions = append(questions, process.Into(&commandLines[i]))
		environments[i] = make([]string, len(u.environmentFiles()))
		for j, file := range u.environmentFiles() {
			questions = append(questions, remote.ReadFiles.With(file).Into(&environments[i][j]))
		}
	}
	if err := conn.Ask(ctx, questions...); err != nil {
		return nil, err
	}
	byName := map[string]Unit{}
	for i, u := range units {
		u.Program = u.started(remote.Entries(commandLines[i]), strings.Join(environments[i], "\n"))
		byName[u.Name] = u
	}
	return byName, nil
}

// ReadDeclared gives those of the units that the machine has, with the command line and the environment of each
// one's files. It is for programs that rewrite their own command lines.
func ReadDeclared(ctx context.Context, conn *remote.Conn, names ...string) ([]Unit, error) {
	units, err := Show(ctx, conn, names...)
	if err != nil {
		return nil, err
	}
	units = slices.DeleteFunc(units, func(u Unit) bool { return !u.IsLoaded() })
	for i, u := range units {
		var contents []string
		for _, file := range u.environmentFiles() {
			content, err := conn.Do(ctx, remote.ReadFiles.With(file))
			if err != nil {
				return nil, err
			}
			contents = append(contents, content)
		}
		environment := strings.Join(contents, "\n")
		units[i].Program = u.started(nil, environment)
		units[i].variables = u.environment(environment)
	}
	return units, nil
}

// Variable gives one of the environment of a unit from ReadDeclared, or "".
func (u Unit) Variable(name string) string { return u.variables[name] }

func (u Unit) property(name string) string {
	for line := range strings.SplitSeq(u.shown, "\n") {
		if value, found := strings.CutPrefix(line, name+"="); found {
			return value
		}
	}
	return ""
}

// IsLoaded says that the machine has the unit's file.
func (u Unit) IsLoaded() bool { return u.property("LoadState") == "loaded" }

// IsActive says that the unit runs.
func (u Unit) IsActive() bool { return u.property("ActiveState") == "active" }

// IsLive says that the unit runs, or would after a reboot.
func (u Unit) IsLive() bool {
	return u.IsActive() || strings.HasPrefix(u.property("UnitFileState"), "enabled")
}

// IsChanging is true of a unit that starts, stops or reloads, and so of one that fails again and again.
func (u Unit) IsChanging() bool {
	return slices.Contains([]string{"activating", "deactivating", "reloading"}, u.property("ActiveState"))
}

// StartedAfterBoot is how long the machine had been up when the unit last became active.
func (u Unit) StartedAfterBoot() time.Duration {
	microseconds, _ := strconv.ParseInt(u.property("ActiveEnterTimestampMonotonic"), 10, 64)
	return time.Duration(microseconds) * time.Microsecond
}

// StopsAlone says that the unit's children outlive it.
func (u Unit) StopsAlone() bool { return u.property("KillMode") == "process" }

// RestartsAlone says that a restart ends neither the unit's children nor another unit.
func (u Unit) RestartsAlone() bool { return u.StopsAlone() && u.property("BoundBy") == "" }

// Files gives the unit's file, its drop-ins and its environment files.
func (u Unit) Files() []string {
	definition := strings.Fields(u.property("FragmentPath") + " " + u.property("DropInPaths"))
	return append(definition, u.environmentFiles()...)
}

var environmentFile = regexp.MustCompile(`(?m)^EnvironmentFiles=(.*) \(`)

func (u Unit) environmentFiles() []string {
	var files []string
	for _, match := range environmentFile.FindAllStringSubmatch(u.shown, -1) {
		files = append(files, match[1])
	}
	return files
}
