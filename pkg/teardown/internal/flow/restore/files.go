package restore

import (
	"path"
	"slices"
	"strings"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/machine"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/model"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/mounts"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

func (s Source) etcdData() string {
	if !s.Etcd.Exists() {
		return ""
	}
	return s.Etcd.OnMachine(s.Etcd.EtcdData())
}

// etcdLog is "" where the logs lie in their usual place, among the data.
func (s Source) etcdLog() string {
	if folder := s.Etcd.File("wal-dir"); folder != s.etcdData()+"/member/wal" {
		return folder
	}
	return ""
}

// stagedAs gives the place in the stage of a file of etcd's own, and "" for any other.
func (s Source) stagedAs(file string) string {
	if rest, inside := mounts.Below(s.etcdData()+"/member", file); inside {
		return path.Join(machine.StagedMember, rest)
	}
	if rest, inside := mounts.Below(s.etcdLog(), file); inside && s.etcdLog() != "" {
		return path.Join(machine.StagedLog, rest)
	}
	return ""
}

func (s Source) isEtcds(file string) bool { return s.stagedAs(file) != "" }

func isInAny(folders []string, file string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		_, inside := mounts.Below(folder, file)
		return inside
	})
}

// choice is what becomes of each of an archive's paths, but for etcd's data.
type choice struct {
	write, unusual, replace []string
	skip                    []model.Kept
}

// choose takes where the machine keeps its state, and the hashes of its files.
func (s Source) choose(paths state.Paths, onMachine map[string]string) choice {
	usual := append([]string{paths.CNIConfig, paths.Certificates}, s.Folders...)
	needed := s.needed(usual)
	var c choice
	for _, file := range slices.DeleteFunc(s.Files.Paths(), s.isEtcds) {
		isUsual := isInAny(usual, file) || slices.Contains(s.UnitFiles, file)
		differs := onMachine[file] != "" && onMachine[file] != s.Files.Hash(s.Files.Resolve(file))
		reason := ""
		switch {
		case s.Files.Resolve(file) == "":
			reason = "a link to something that the backup does not hold"
		case !needed[file]:
			reason = "no part of the cluster refers to it"
		case differs && !isUsual && !state.IsOwnFile(file) && !slices.Contains(s.Credentials, file):
			reason = "the machine has its own, which other software may use"
		}
		if reason != "" {
			c.skip = append(c.skip, model.Kept{Path: file, Reason: reason})
			continue
		}
		c.write = append(c.write, file)
		if differs {
			c.replace = append(c.replace, file)
		}
		if !isUsual {
			c.unusual = append(c.unusual, file)
		}
	}
	return c
}

// needed are the paths in the usual folders, the units' files, and whatever those name or lead to in turn.
func (s Source) needed(usual []string) map[string]bool {
	all := s.Files.Paths()
	needed := map[string]bool{}
	var need func(file string)
	need = func(file string) {
		if needed[file] {
			return
		}
		needed[file] = true
		text, target := s.Files.Text(file), s.Files.Resolve(file)
		for _, other := range all {
			if other == target || strings.Contains(text, other) {
				need(other)
			}
		}
	}
	for _, file := range all {
		if isInAny(usual, file) || slices.Contains(s.UnitFiles, file) || slices.Contains(s.Named, file) {
			need(file)
		}
	}
	return needed
}

// archives gives, for each archive in the stage, the name in it of each path that it gets.
func (s Source) archives(write []string) map[string]map[string]string {
	archives := map[string]map[string]string{machine.StagedFiles: {}, machine.StagedPods: {}, machine.StagedEtcd: {}}
	for _, file := range write {
		if distro.StartsPods(file) {
			archives[machine.StagedPods][file] = file
		} else {
			archives[machine.StagedFiles][file] = file
		}
	}
	for _, file := range s.Files.Paths() {
		// etcd makes no links, so one there is not its own.
		if s.isEtcds(file) && s.Files.Resolve(file) == file {
			archives[machine.StagedEtcd][file] = s.stagedAs(file)
		}
	}
	return archives
}
