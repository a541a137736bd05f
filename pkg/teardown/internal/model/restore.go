package model

import "time"

// RestoreRequest says which backup goes onto which machine.
type RestoreRequest struct {
	Way Way
	// Backup is the folder that holds backup.json.
	Backup string
}

// RestorePlan is what a restore puts on its machine.
type RestorePlan struct {
	// Backup is the folder, Made its time, and Machine the name under which it has the machine's files.
	Backup  string    `json:"backup"`
	Made    time.Time `json:"made,omitzero"`
	Machine string    `json:"machine,omitempty"`
	// Resumes says that an earlier run has begun to install it, and Restored is when one finished.
	Resumes  bool      `json:"resumes,omitempty"`
	Restored time.Time `json:"restored,omitzero"`
	// EtcdData is the folder that gets etcd's data. FromSnapshot says that etcd then has this one member.
	EtcdData     string `json:"etcdData,omitempty"`
	FromSnapshot bool   `json:"fromSnapshot,omitempty"`
	// Write are all the paths, and Unusual those of them that lie outside Kubernetes's own folders.
	Write   []string `json:"write"`
	Unusual []string `json:"unusual"`
	// Replace are the machine's files that differ from the backup's. Copies is the folder that keeps them.
	Replace []string `json:"replace"`
	Copies  string   `json:"copies,omitempty"`
	// Skip is what the backup holds, and the machine does not get.
	Skip []Kept `json:"skip"`
	// Start are the units that are enabled and started.
	Start []string `json:"start"`
}
