package machine

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strconv"

	"github.com/kubectl-belay/belay/pkg/internal/certs"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/distro"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/network"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/state"
)

const (
	recordVersion = 3
	// RecordFolder is on the machine's disk.
	RecordFolder = state.RecordFolder
	// MemoryFolder holds the claim, and the record of a machine whose disk is full.
	MemoryFolder = "/run"

	recordOnDisk   = RecordFolder + "/teardown.json"
	recordInMemory = MemoryFolder + "/belay/teardown.json"
	// recordRoom is in bytes, and is ample.
	recordRoom = 64 << 10
)

// Owner is the node that a machine is, as its cluster knows it. UID is empty where the cluster is gone,
// and is kube-system's for a controller that is no Node.
type Owner struct {
	Node string      `json:"node"`
	UID  string      `json:"nodeUID"`
	CAs  []certs.Pin `json:"caPins"`
}

func (o Owner) isUnknown() bool { return o.UID == "" }

// Record is what later steps need, and earlier steps destroy. docs/formats.md describes it.
type Record struct {
	Version int `json:"version"`
	Owner
	Paths   state.Paths      `json:"paths"`
	Network network.Identity `json:"network"`
	Parts   state.Parts      `json:"parts,omitzero"`
	// Backup is the folder, on the workstation, that `teardown host` has saved the machine's state in.
	Backup string `json:"backup,omitempty"`
	// BackedUpTo is LastWrite as it was then.
	BackedUpTo int64 `json:"backedUpTo,omitempty"`
	// Keep outlives the teardown: once its pods are gone, nothing else shows that this is data.
	Keep     []string `json:"keep"`
	Finished bool     `json:"finished"`
}

// unusableRecord is a fact about the machine, and not a failure to read it.
type unusableRecord string

func (u unusableRecord) Error() string { return string(u) }

// parseRecord gives the zero Record for a machine that has none.
func parseRecord(file, content string) (Record, error) {
	var record Record
	if content == "" {
		return record, nil
	}
	err := json.Unmarshal([]byte(content), &record)
	isUnknownAgent := record.Parts.Agent.Exists() && !distro.KnowsAgent(record.Parts.Agent)
	switch {
	case record.Version > recordVersion:
		return Record{}, unusableRecord("a newer release of Belay started its teardown")
	case err != nil || record.Version < 1 || record.oddPath() != "" || isUnknownAgent:
		return Record{}, unusableRecord("its teardown record, " + file + ", is damaged")
	}
	return record, nil
}

// oddPath gives, in quotes, the first path that is not a plain absolute one below the root.
func (r Record) oddPath() string {
	usual := []string{r.Paths.KubeletRoot, r.Paths.Certificates, r.Paths.PodLogs, r.Paths.CNIConfig, r.Paths.Socket}
	for _, p := range append(r.Parts.Paths(), usual...) {
		if !path.IsAbs(p) || path.Clean(p) != p || p == "/" {
			return strconv.Quote(p)
		}
	}
	return ""
}

// newRecord goes on from an earlier one, if that is unfinished and is for this node of this cluster.
func newRecord(facts Facts, owner Owner, earlier Record) (record Record, resumes bool) {
	record = Record{Version: versionFor(facts.Paths, facts.Parts), Owner: owner, Paths: facts.Paths, Parts: facts.Parts}
	if owner.isUnknown() {
		record.Owner = Owner{Node: facts.Credentials.Node, CAs: facts.CAs()}
		if earlier.isOpen() && (len(record.CAs) == 0 || certs.Overlap(earlier.CAs, record.CAs)) {
			record.Owner = earlier.Owner
		}
	}
	record.merge(earlier)
	resumes = record.continues(earlier) && record.UID == earlier.UID
	// A machine that has credentials, and whose record names no Node, may have been installed again in another way.
	isAsItWasLeft := resumes || record.continues(earlier) && !facts.Credentials.Exist()
	// With its credentials gone, a kubelet that runs is only failing to start, on what is left of its flags.
	if isAsItWasLeft && !facts.HasWorkingKubelet() {
		record.Paths = earlier.Paths
		record.Parts = earlier.Parts
		record.Version = versionFor(earlier.Paths, earlier.Parts)
	}
	return record, resumes
}

// versionFor is the lowest that is safe. A release that knows only version 1 would delete the data of an etcd unit
// that still runs. One that knows only 2 would look for an agent's containers and credentials in kubeadm's places,
// and would call the record of any other runtime damaged.
func versionFor(paths state.Paths, parts state.Parts) int {
	switch {
	case parts.Agent.Exists(), needsCrictl(paths):
		return 3
	case parts.ControlPlane == distro.WithEtcdUnit:
		return 2
	}
	return 1
}

func (r Record) isOpen() bool { return r.Version != 0 && !r.Finished }

// continues says that the other record is an unfinished one of the same node. A run without the cluster has
// recorded no UID, and no CA if the machine had none.
func (r Record) continues(other Record) bool {
	sameNode := r.UID == other.UID || other.isUnknown() && r.Node == other.Node
	sameCA := certs.Overlap(r.CAs, other.CAs) || len(r.CAs)+len(other.CAs) == 0
	return other.isOpen() && sameNode && sameCA
}

// merge adds what another run has recorded. Data is data, whichever node the machine was then.
func (r *Record) merge(other Record) {
	r.keepToo(other.Keep)
	if !r.continues(other) {
		return
	}
	r.Network = r.Network.Merge(other.Network)
	if r.Backup == "" || other.BackedUpTo > r.BackedUpTo {
		r.Backup = other.Backup
		r.BackedUpTo = other.BackedUpTo
	}
}

func (r *Record) keepToo(paths []string) {
	r.Keep = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Keep, paths))))
}

// readRecord prefers the one in memory, which is the later.
func (m *Machine) readRecord(ctx context.Context) (Record, error) {
	var onDisk, inMemory string
	err := m.conn.Ask(ctx,
		remote.ReadFiles.With(recordOnDisk).Into(&onDisk),
		remote.ReadFiles.With(recordInMemory).Into(&inMemory))
	if err != nil {
		return Record{}, err
	}
	stored, err := parseRecord(recordOnDisk, onDisk)
	if err != nil || inMemory == "" {
		return stored, err
	}
	later, err := parseRecord(recordInMemory, inMemory)
	later.merge(stored)
	return later, err
}

// Save adds what the claims show to the keep-list, and puts the record where it survives a reboot.
// It gives the mounts that the kubelet would delete through.
func (m *Machine) Save(ctx context.Context, claims state.Claims) (unsafe []string, err error) {
	unsafe, err = m.update(ctx, claims)
	if err != nil {
		return nil, err
	}
	return unsafe, m.writeRecord(ctx)
}

// update reads the record again, since another run may have written it after the preflight.
func (m *Machine) update(ctx context.Context, claims state.Claims) (unsafe []string, err error) {
	stored, err := m.readRecord(ctx)
	if err != nil {
		return nil, err
	}
	m.record.merge(stored)
	return m.protect(ctx, claims)
}

// Finish removes the record, unless it protects data. It gives a note if that is only in memory.
func (m *Machine) Finish(ctx context.Context) (note string, err error) {
	if _, err := m.update(ctx, state.Claims{}); err != nil {
		return "", err
	}
	m.record.Finished = true
	if len(m.record.Keep) == 0 {
		_, err := m.conn.Do(ctx, remote.RemoveRecords.With(recordOnDisk, recordInMemory))
		return "", err
	}
	err = m.writeRecord(ctx)
	if m.inMemory {
		note = "Its disk is still full, so its record protects the volume data from a later teardown " +
			"only until it reboots."
	}
	return note, err
}

// WriteError is a disk's own refusal, with the machine's words for it.
type WriteError struct{ Err error }

func (e *WriteError) Error() string { return RecordFolder + " cannot be written: " + e.Err.Error() }

func (m *Machine) write(ctx context.Context, call remote.Call) error {
	results, err := m.conn.Run(ctx, remote.Timeout, call)
	if err != nil {
		return err
	}
	if err := results[0].Err(); err != nil {
		return &WriteError{err}
	}
	return nil
}

func (m *Machine) writeRecord(ctx context.Context) error {
	content, err := json.MarshalIndent(m.record, "", "  ")
	if err != nil {
		return err
	}
	err = m.write(ctx, remote.WriteRecord.With(recordOnDisk, string(content)))
	_, refused := errors.AsType[*WriteError](err)
	m.inMemory = refused && m.mayUseMemory
	switch {
	case m.inMemory:
		_, err = m.conn.Do(ctx, remote.WriteRecord.With(recordInMemory, string(content)))
	case err == nil:
		_, err = m.conn.Do(ctx, remote.RemoveRecords.With(recordInMemory))
	}
	return err
}

// LastBackup is the folder that an earlier run saved the machine in, and LastWrite as it was then.
func (m *Machine) LastBackup() (folder string, upTo int64) {
	return m.record.Backup, m.record.BackedUpTo
}

// NoteBackup takes effect at the next Save.
func (m *Machine) NoteBackup(folder string, upTo int64) {
	m.record.Backup = folder
	m.record.BackedUpTo = upTo
}
