package tunnel

import (
	"bytes"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestPortsOfVersion1AreRead(t *testing.T) {
	const file = "/home/you/.kube/config"
	want := []savedPort{
		{27310, portKey{file, "staging", "", ""}},
		{25884, portKey{file, "staging", "shop/svc/db:5432", "shop"}},
	}
	saved, err := readPorts("testdata/ports-v1.json")
	if err != nil || !slices.Equal(saved.Ports, want) {
		t.Errorf("got %v: %v", saved, err)
	}
}

func TestPortsThatCannotBeReadAreNotOverwritten(t *testing.T) {
	for content, want := range map[string]string{
		`{"version": 2, "ports": {}}`: "newer release",
		"{":                           "cannot be read",
	} {
		target := targetWith(t, `server: "https://api.invalid"`)
		path := filepath.Join(os.Getenv("XDG_STATE_HOME"), "belay", serveFolder, "ports.json")
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
		if err != nil {
			t.Fatal(err)
		}
		_, err = Open(t.Context(), Options{Target: target, Dial: dialSilence, Lasting: true})
		after, _ := os.ReadFile(path)
		if err == nil || !strings.Contains(err.Error(), want) || string(after) != content {
			t.Errorf("%s became %s: %v", content, after, err)
		}
	}
}

func TestPortThatIsSavedForOneClusterIsNotGivenToAnother(t *testing.T) {
	s := &Scope{listeners: newListeners(t.Context())}
	defer s.listeners.close()
	key := portKey{File: t.TempDir(), Cluster: "a"}
	var taken []savedPort
	for port := range key.candidates(firstLastingPort) {
		taken = append(taken, savedPort{Port: port})
	}
	free := taken[portRange/2:]
	taken = taken[:portRange/2]
	port, address, err := s.listenOnFirst(key.candidates(firstLastingPort), taken, nil)
	want := net.JoinHostPort(loopback, strconv.Itoa(int(port)))
	if err != nil || !slices.Contains(free, savedPort{Port: port}) || address != want {
		t.Errorf("got %d at %s: %v", port, address, err)
	}
}

// If client-go ever writes this file in another way, the digest needs a form of its own.
func TestFileOfVersion1IsStillKnownAsOurs(t *testing.T) {
	fixture, err := os.ReadFile("testdata/served-v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		old, changed string
		want         error
	}{
		{"", "", nil},
		{"namespace: shop", "namespace: other", nil},
		{"token: made-up", "token: renewed", ErrEditedFile},
		{"version: 1\n  name: belay/serve", "version: 2\n  name: belay/serve", ErrForeignFile},
		{"path: ", "path: /elsewhere", ErrForeignFile},
	} {
		path := realPath(filepath.Join(t.TempDir(), "served"))
		content := bytes.Replace(fixture, []byte("/home/you/ide.kubeconfig"), []byte(path), 1)
		content = bytes.Replace(content, []byte(test.old), []byte(test.changed), 1)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := CheckExport(path); !errors.Is(err, test.want) {
			t.Errorf("with %q, want %v, got %v", test.changed, test.want, err)
		}
	}
}
