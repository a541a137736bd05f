package flow_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-belay/belay/pkg/teardown/internal/containers"
	"github.com/kubectl-belay/belay/pkg/teardown/internal/remote"
)

const (
	kubeletConf = "/etc/kubernetes/kubelet.conf"
	etcdData    = "/var/lib/etcd/member/wal"
	podMount    = "/var/lib/kubelet/plugins/kubernetes.io/mount"
	// podData lies inside what a teardown deletes, and only a pod's hostPath shows it to be data.
	podData = "/var/lib/kubelet/plugins/kubernetes.io/store"
)

// fakeMachine does in memory what the scripts do. It is both the login and its shell.
type fakeMachine struct {
	*world
	name  string
	files map[string]string
	// written is when each file was, by the world's count of calls.
	written                            map[string]int
	kubelet, container, mounted, chain bool
	claim                              string
	// layout is how it joins. temporary says that an agent's containerd runs alone.
	layout    layout
	temporary bool

	reboots, replacements int
	// staysDown makes a reboot leave it down.
	staysDown, isDown bool
	// noticedAt is when its Node learns of the last reboot.
	noticedAt time.Time
}

func (m *fakeMachine) write(file, content string) {
	m.files[file] = content
	m.written[file] = m.calls
}

func (m *fakeMachine) runsControlPlane() bool { return m.container && m.files[etcdData] != "" }

// below gives the files in a folder, or the file itself.
func (m *fakeMachine) below(folder string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.files)), func(file string) bool {
		return folder == "" || !strings.HasPrefix(file+"/", folder+"/")
	})
}

func (m *fakeMachine) stamp(file string) string {
	if _, exists := m.files[file]; !exists {
		return ""
	}
	return fmt.Sprintf("%d %s\n", m.written[file], file)
}

type fakeLogin struct{ *fakeMachine }

func (fakeLogin) Run(context.Context, string, io.Reader, io.Writer, io.Writer) error {
	return errInjected
}
func (fakeLogin) DialContext(context.Context, string, string) (net.Conn, error) {
	return nil, errInjected
}
func (fakeLogin) Close() error { return nil }

type fakeShell struct {
	*fakeMachine
	lost bool
}

func (s *fakeShell) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.lost = true
}

func (s *fakeShell) Run(_ context.Context, _ time.Duration, calls ...remote.Call) ([]remote.Result, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	results := make([]remote.Result, len(calls))
	for i, call := range calls {
		if s.lost {
			return nil, errInjected
		}
		// To lose one query of a round trip is to lose them all, so only the first is a call that can fail.
		if i > 0 && !call.Changes {
			results[i] = s.guarded(call)
			continue
		}
		isPreparation := call.Function == string(remote.TakeClaim) || call.Function == string(remote.TryWrite)
		err := s.call(s.name+" "+call.Function, call.Changes && !isPreparation, func() { results[i] = s.guarded(call) })
		if err != nil && s.failsAlone {
			results[i] = remote.Result{Status: 1, Stderr: "Input/output error"}
		} else if err != nil {
			s.lost = true
			return nil, err
		}
	}
	return results, nil
}

func (m *fakeMachine) guarded(call remote.Call) remote.Result {
	guard := call.Guard
	switch {
	case call.Function == string(remote.TakeClaim):
		guard = call.Args
		m.claim = guard[0]
	case len(guard) == 0 && call.Changes:
		m.t.Errorf("%s has no guard", call.Function)
	}
	if len(guard) > 0 && guard[0] != m.claim {
		return remote.Result{Status: remote.StatusClaimLost}
	}
	for _, file := range guard[min(2, len(guard)):] {
		if !strings.Contains(guard[1], m.stamp(file)) {
			return remote.Result{Status: remote.StatusUnproved, Stderr: m.stamp(file)}
		}
	}
	if call.Changes {
		m.act(remote.Act(call.Function), call.Args)
		return remote.Result{}
	}
	return remote.Result{Stdout: m.query(remote.Query(call.Function), call.Args)}
}

func (m *fakeMachine) act(act remote.Act, args []string) {
	m.actInLayout(act)
	switch act {
	case remote.WriteRecord:
		m.write(args[0], args[1])
	case remote.RemoveRecords:
		for _, file := range args {
			delete(m.files, file)
		}
	case remote.DeleteInside:
		for _, name := range args[2:] {
			for _, file := range m.below(args[0] + "/" + name) {
				delete(m.files, file)
			}
		}
	case remote.RebootMachine:
		m.reboot()
	case remote.StopUnit:
		m.kubelet = m.kubelet && m.layout == k3sAgent
		m.temporary = m.temporary && args[0] != containers.TemporaryUnit
	case remote.ContainerdDeleteContainers:
		m.container = m.kubelet
	case remote.UnmountVolumes:
		m.mounted = m.container
	case remote.RestoreFirewall:
		m.chain = false
	default:
	}
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (m *fakeMachine) query(query remote.Query, args []string) string {
	if answer, isOwn := m.queryInLayout(query, args); isOwn {
		return answer
	}
	switch query {
	case remote.PrintKernel:
		return "Linux\n"
	case remote.ListPrograms:
		return strings.Join(append(args, "iptables-nft-save"), "\n")
	case remote.ListLinks:
		return `[{"ifindex": 1, "ifname": "lo"}]`
	case remote.ShowUnits:
		return m.showUnits(args[1:])
	case remote.ContainerdListContainers:
		return when(m.container && len(args) == 2, "container\n")
	case remote.ContainerdDescribeContainers:
		return when(m.container, `{"Spec": {"Mounts": [{"Source": "`+podData+`"}]}}`)
	case remote.SaveFirewall:
		return when(m.chain && args[0] == "iptables-nft", "*filter\n:KUBE-FIREWALL - [0:0]\nCOMMIT\n")
	case remote.ReadPiece:
		return m.files[args[0]]
	case remote.DescribeTrees:
		args = args[1:]
	default:
	}
	var output strings.Builder
	for _, arg := range args {
		output.WriteString(m.aboutFile(query, arg))
	}
	return output.String()
}

func (m *fakeMachine) aboutFile(query remote.Query, file string) string {
	exists := len(m.below(file)) > 0
	switch query {
	case remote.ReadFiles, remote.ReadCertificates:
		if file == "/proc/self/mountinfo" {
			return "1 0 8:1 / / rw - ext4 disk rw\n" + when(m.mounted, "2 1 0:2 / "+podMount+" rw - nfs nas rw\n")
		}
		return m.files[file]
	case remote.StampFiles:
		return m.stamp(file)
	case remote.ListExisting, remote.ListExistingOrLinks, remote.ListRegularFiles:
		return when(exists, file+"\x00")
	case remote.ResolvePaths:
		return file + "\x00"
	case remote.DescribeDisks:
		return "1 4096 9000 9000 9000 9000\n"
	case remote.ListFolders:
		var children []string
		for _, inside := range m.below(file) {
			child, _, _ := strings.Cut(strings.TrimPrefix(inside, file+"/"), "/")
			children = append(children, child)
		}
		return when(exists, strings.Join(append([]string{file, file}, slices.Compact(children)...), "\x00")+"\x00\x00")
	case remote.DescribeTrees, remote.DescribeFiles:
		var described strings.Builder
		for _, inside := range m.below(file) {
			fmt.Fprintf(&described, "f\x00600\x000\x000\x00%d\x00%d\x00%s\x00\x00", len(m.files[inside]), m.written[inside], path.Clean(inside))
		}
		return described.String()
	default:
		return ""
	}
}

func (m *fakeMachine) showUnits(names []string) string {
	var blocks []string
	for _, name := range names {
		block := "LoadState=not-found"
		if unit, command := m.kubeletUnit(); name == unit {
			block = "LoadState=loaded\nKillMode=process\nExecStart={ argv[]=" + command + " ; ignore_errors=no }" +
				when(m.kubelet, "\nActiveState=active")
		}
		if name == containers.TemporaryUnit && m.temporary {
			block = "LoadState=loaded\nActiveState=active"
		}
		blocks = append(blocks, block)
	}
	return strings.Join(blocks, "\n\n")
}
