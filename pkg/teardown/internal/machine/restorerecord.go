package machine

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

const (
	restoreVersion = 1
	// RestoreRecordFile lasts until the machine's next teardown.
	RestoreRecordFile = RecordFolder + "/restore.json"
)

// RestoreRecord is written just before a restore changes anything outside its stage.
type RestoreRecord struct {
	Version int `json:"version"`
	// ID and Made are the backup's.
	ID   string    `json:"id"`
	Made time.Time `json:"made"`
	// Replaced are the machine's own files that the backup's take the place of.
	Replaced []string  `json:"replaced,omitempty"`
	Finished time.Time `json:"finished,omitzero"`
}

// ReadRestoreRecord gives the zero record for a machine that has none.
func (m *Machine) ReadRestoreRecord(ctx context.Context) (RestoreRecord, error) {
	content, err := m.conn.Do(ctx, remote.ReadFiles.With(RestoreRecordFile))
	if err != nil || content == "" {
		return RestoreRecord{}, err
	}
	return parseRestoreRecord(content)
}

func parseRestoreRecord(content string) (RestoreRecord, error) {
	var record RestoreRecord
	if json.Unmarshal([]byte(content), &record) != nil || record.Version != restoreVersion {
		return RestoreRecord{}, errors.New(RestoreRecordFile + " is damaged, or is a newer release's")
	}
	return record, nil
}

// WriteRestoreRecord sets its version.
func (m *Machine) WriteRestoreRecord(ctx context.Context, record RestoreRecord) error {
	record.Version = restoreVersion
	content, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	return m.write(ctx, remote.WriteRecord.With(RestoreRecordFile, string(content)))
}
