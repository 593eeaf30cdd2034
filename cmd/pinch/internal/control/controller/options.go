package controller

import (
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/internal/lang/value"
)

// options are the controller's settings.
type options struct {
	FileRoots      *value.Dict          `setting:"file_roots"`
	IgnoreGlobs    []string             `setting:"file_ignore_glob"`
	IgnoreRegexes  []string             `setting:"file_ignore_regex"`
	IgnoreSymlinks bool                 `setting:"fileserver_ignoresymlinks"`
	FollowSymlinks config.Setting[bool] `setting:"fileserver_followsymlinks"`
	FileACL        *value.Dict          `setting:"file_acl"`
	Receive        bool                 `setting:"file_recv"`
	ReceiveMaxMiB  int64                `setting:"file_recv_max_size"`
	ExtraFiles     []string             `setting:"extra_filerefs"`
	// CABundle is a path, or True for the system's.
	CABundle value.Value `setting:"ca_bundle"`

	Saltenv              string `setting:"saltenv"`
	Pillarenv            string `setting:"pillarenv"`
	PillarenvFromSaltenv bool   `setting:"pillarenv_from_saltenv"`
	SafeRenderError      bool   `setting:"pillar_safe_render_error"`
	GPGKeyDir            string `setting:"gpg_keydir"`

	ExtPillar        []value.Value `setting:"ext_pillar"`
	ExcludedPillars  []string      `setting:"exclude_ext_pillar"`
	SourceTimeout    time.Duration `setting:"ext_pillar_timeout"`
	PillarMerging    string        `setting:"pillar_source_merging_strategy"`
	PillarMergeLists bool          `setting:"pillar_merge_lists"`

	Top         string      `setting:"state_top"`
	Strict      bool        `setting:"strict"`
	Renderer    string      `setting:"renderer"`
	JinjaEnv    *value.Dict `setting:"jinja_env"`
	JinjaSLSEnv *value.Dict `setting:"jinja_sls_env"`

	Roster     []string                 `setting:"roster"`
	RosterFile config.Setting[[]string] `setting:"roster_file"`
	MaxProcs   int                      `setting:"ssh_max_procs"`
	Wait       time.Duration            `setting:"ssh_wait"`
	MinionOpts *value.Dict              `setting:"ssh_minion_opts"`
	SSHGrains  *value.Dict              `setting:"ssh_grains"`

	// ID and Grains are this machine's, under `pinch call`.
	ID     string      `setting:"id"`
	Grains *value.Dict `setting:"grains"`
}

// hostOptions are what the controller reads of the opts that it gives a host. A roster's are not validated.
type hostOptions struct {
	Grains        value.Value `setting:"grains"`
	MineFunctions value.Value `setting:"mine_functions"`
	CmdSafe       value.Value `setting:"cmd_safe"`
	Saltenv       config.Text `setting:"saltenv"`
	Pillarenv     config.Text `setting:"pillarenv"`
}
