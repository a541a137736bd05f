package remote

// Query is a function of the scripts that only reads.
type Query string

// The queries. The scripts give each one's arguments.
const (
	StampFiles          Query = "stamp_files"
	ReadFiles           Query = "read_files"
	ReadCertificates    Query = "read_certificates"
	ReadPiece           Query = "read_piece"
	ListFilesWith       Query = "list_files_with"
	ListExisting        Query = "list_existing"
	ListExistingOrLinks Query = "list_existing_or_links"
	ListRegularFiles    Query = "list_regular_files"
	ListInodes          Query = "list_inodes"
	ListFolders         Query = "list_folders"
	ListNames           Query = "list_names"
	ListFileless        Query = "list_fileless"
	ResolvePaths        Query = "resolve_paths"
	PrintChangeTimes    Query = "print_change_times"
	DescribeFiles       Query = "describe_files"
	DescribeTrees       Query = "describe_trees"
	DescribeDisks       Query = "describe_disks"
	ListDropIns         Query = "list_dropins"
	ListLoopDevices     Query = "list_loop_devices"
	HashFiles           Query = "hash_files"
	ListOpenFiles       Query = "list_open_files"

	PrintKernel        Query = "print_kernel"
	ListPrograms       Query = "list_programs"
	ListProcesses      Query = "list_processes"
	ReadCommandLine    Query = "read_command_line"
	ShowUnits          Query = "show_units"
	AwaitExits         Query = "await_exits"
	ListUnitFiles      Query = "list_unit_files"
	ListLiveUnits      Query = "list_live_units"
	ListBlockedThreads Query = "list_blocked_threads"
	ListPodCgroups     Query = "list_pod_cgroups"

	ContainerdPrintCNIFolder     Query = "containerd_print_cni_folder"
	ContainerdListContainers     Query = "containerd_list_containers"
	ContainerdDescribeContainers Query = "containerd_describe_containers"
	ContainerdListTasks          Query = "containerd_list_tasks"
	ContainerdListShims          Query = "containerd_list_shims"
	ContainerdAwait              Query = "containerd_await"
	ContainerdListSandboxes      Query = "containerd_list_sandboxes"

	CrictlListIDs            Query = "crictl_list_ids"
	CrictlListContainers     Query = "crictl_list_containers"
	CrictlDescribeContainers Query = "crictl_describe_containers"

	// The preflight needs etcdctl. Its changes come later, when the claim guards queries too.
	EtcdctlOnMachine Query = "etcdctl_on_machine"
	EtcdctlInPod     Query = "etcdctl_in_pod"

	ListAddresses         Query = "list_addresses"
	ListLinks             Query = "list_links"
	ListLinksOfKinds      Query = "list_links_of_kinds"
	ListRoutingRules      Query = "list_routing_rules"
	ListRoutes            Query = "list_routes"
	PrintSessionRoute     Query = "print_session_route"
	ResolveName           Query = "resolve_name"
	ListForeignNamespaces Query = "list_foreign_namespaces"
	ReadCNIConfigs        Query = "read_cni_configs"
	ListPodCNIResults     Query = "list_pod_cni_results"
	ReadUnchosenLocalnet  Query = "read_unchosen_localnet"
	SaveFirewall          Query = "save_firewall"
	ListNftTables         Query = "list_nft_tables"
	ReadCNINftTables      Query = "read_cni_nft_tables"
	ListIPSets            Query = "list_ip_sets"
	ReadIPSets            Query = "read_ip_sets"
)

// Act is a function of the scripts that changes the machine. It runs only under a claim.
type Act string

// The acts.
const (
	TakeClaim     Act = "take_claim"
	TryWrite      Act = "try_write"
	WriteRecord   Act = "write_record"
	RemoveRecords Act = "remove_records"

	DeleteInside       Act = "delete_inside"
	RemoveEmptyFolders Act = "remove_empty_folders"
	DeleteFiles        Act = "delete_files"
	DetachLoopDevices  Act = "detach_loop_devices"
	UnmountTogether    Act = "unmount_together"
	UnmountVolumes     Act = "unmount_volumes"

	StopUnit            Act = "stop_unit"
	DisableAndStopUnits Act = "disable_and_stop_units"
	DisableAndStopAgent Act = "disable_and_stop_agent"
	RestartUnit         Act = "restart_unit"
	RebootMachine       Act = "reboot_machine"
	RemovePodCgroups    Act = "remove_pod_cgroups"

	ContainerdSignal           Act = "containerd_signal"
	ContainerdDeleteTasks      Act = "containerd_delete_tasks"
	ContainerdDeleteContainers Act = "containerd_delete_containers"
	ContainerdDeleteRemnants   Act = "containerd_delete_remnants"
	ContainerdStartAlone       Act = "containerd_start_alone"

	CrictlStop       Act = "crictl_stop"
	CrictlRemovePods Act = "crictl_remove_pods"

	AppendData        Act = "append_data"
	EtcdToolInImage   Act = "etcd_tool_in_image"
	EtcdToolOnMachine Act = "etcd_tool_on_machine"
	UnpackArchive     Act = "unpack_archive"
	FlushDisk         Act = "flush_disk"
	KeepCopies        Act = "keep_copies"
	PlaceEtcdData     Act = "place_etcd_data"
	StartUnits        Act = "start_units"

	ClearLocalnet      Act = "clear_localnet"
	RestoreFirewall    Act = "restore_firewall"
	DeleteNftTables    Act = "delete_nft_tables"
	DeleteIPSets       Act = "delete_ip_sets"
	DeleteIPVSServices Act = "delete_ipvs_services"
	DeleteRoutingRules Act = "delete_routing_rules"
	DeleteRoutes       Act = "delete_routes"
	DeleteLinks        Act = "delete_links"
	DeleteAddresses    Act = "delete_addresses"
	DeleteNamespaces   Act = "delete_namespaces"
)

// Call is a function with its arguments. No argument is ever a secret, so a trace may show them all.
type Call struct {
	Function string
	Args     []string
	// Data, unless it is empty, follows the arguments in base64. It may be a secret, and is never traced.
	Data []byte
	// Changes says that the function is an Act.
	Changes bool
	// Guard, unless it is empty, is the arguments of check_claim, which must pass first.
	Guard []string
}

// With makes a call.
func (q Query) With(args ...string) Call { return Call{Function: string(q), Args: args} }

// With makes a call.
func (a Act) With(args ...string) Call { return Call{Function: string(a), Args: args, Changes: true} }
