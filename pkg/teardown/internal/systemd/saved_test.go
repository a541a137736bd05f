package systemd

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

type savedFiles map[string]string

func (s savedFiles) Paths() []string         { return slices.Sorted(maps.Keys(s)) }
func (s savedFiles) Text(file string) string { return s[file] }

func TestSavedUnitIsReadWithItsDropInsAndItsEnvironment(t *testing.T) {
	unit := FromFiles(savedFiles{
		"/lib/systemd/system/etcd.service":             "[Service]\nEnvironment=ETCD_NAME=%H\nEnvironmentFile=-/etc/etcd.env\nExecStart=/usr/bin/old\n",
		"/etc/systemd/system/etcd.service.d/mine.conf": "[Service]\nExecStart=\nExecStart=/opt/etcd \\\n  --wal-dir='/fast' $MORE\n",
		"/etc/etcd.env": "ETCD_DATA_DIR=/srv/etcd\nMORE=--debug\n",
	}, "etcd.service", "cp1")
	if got := strings.Join(unit.Args, " "); got != "/opt/etcd --data_dir=/srv/etcd --name=cp1 --wal-dir=/fast --debug" {
		t.Error(got)
	}
	if len(unit.Files()) != 3 || FromFiles(savedFiles{}, "etcd.service", "cp1").Exists() {
		t.Error(unit.Files())
	}
}
