package state

// Agent is a worker of a distribution such as k3s, where one unit runs both the kubelet and containerd.
// It is zero for any other machine.
type Agent struct {
	// Distribution is one's name in the list of distributions.
	Distribution string `json:"distribution"`
	Unit         string `json:"unit"`
	// Program is what the unit runs.
	Program    string `json:"program"`
	DataFolder string `json:"dataFolder"`
	Kubeconfig string `json:"kubeconfig"`
	// Containerd is zero where the agent uses a runtime that has a unit of its own.
	Containerd Containerd `json:"containerd,omitzero"`
}

// Exists is false of the zero Agent.
func (a Agent) Exists() bool { return a.Distribution != "" }

// Containerd is how an agent runs the containerd that it brings.
type Containerd struct {
	// Programs is the folder with containerd, its shim and runc.
	Programs string `json:"programs"`
	Config   string `json:"config"`
	// Root is on the disk, and holds the images. State is in memory.
	Root  string `json:"root"`
	State string `json:"state"`
	// Ctr is a command, whose words are parted by spaces.
	Ctr string `json:"ctr"`
}

// Exists is false of the zero Containerd.
func (c Containerd) Exists() bool { return c.Root != "" }

// Tasks has a folder for each of Kubernetes's containers that has a process.
func (c Containerd) Tasks() string { return c.State + "/io.containerd.runtime.v2.task/k8s.io" }

// CRIFolders have a folder for each container or sandbox that a kubelet has asked for.
func (c Containerd) CRIFolders() []string {
	const plugin = "/io.containerd.grpc.v1.cri"
	return []string{
		c.Root + plugin + "/containers", c.Root + plugin + "/sandboxes",
		c.State + plugin + "/containers", c.State + plugin + "/sandboxes",
	}
}

func (a Agent) paths() []string {
	c := a.Containerd
	return []string{a.Program, a.DataFolder, a.Kubeconfig, c.Programs, c.Config, c.Root, c.State}
}

// folders hold what containerd would clear only at its next start, which an agent that is disabled never has.
func (a Agent) folders() []Folder {
	if !a.Containerd.Exists() {
		return nil
	}
	var folders []Folder
	for _, folder := range a.Containerd.CRIFolders() {
		folders = append(folders, Holding(folder, container))
	}
	return folders
}

// Holding is Known for a distribution's own folder. Its other children are not unknown, and what a container
// mounts from it is no data.
func Holding(folder, pattern string) Folder {
	return Folder{Path: folder, known: names(pattern), role: roleDistribution}
}

// WithCredentials adds known children that let the kubelet register.
func (f Folder) WithCredentials(pattern string) Folder {
	f.credentials = f.credentials.with(names(pattern))
	f.known = f.known.with(names(pattern))
	return f
}
