"""From the options of `aliquot run` to the grant and the command's environment."""

import json
import os
import shutil
import subprocess

import pytest
from cli.running import granted, hold, left_behind, python, refusal, run
from harness import GiB, MiB

pytestmark = pytest.mark.sim_only

NO_DRIVER = {"LD_LIBRARY_PATH": None, "ALIQUOT_SIM": None, "ALIQUOT_SIM_STATE": None}
SHOW_ENVIRONMENT = python("import json, os; print(json.dumps(dict(os.environ)))")


def environment(machine, options, **more):
    result = run(machine, options, SHOW_ENVIRONMENT, **more)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("size", ["1.5GiB", "1.5Gi", "1.5g", "1.5 GB", "1536m", "1.5G", "1536"])
def test_sizes_are_read_as_people_type_them(machine, size):
    puppet = machine.puppet(under=machine.aliquot_run("--memory", size)).open()
    assert puppet.total() == 1536 * MiB


def test_a_percentage_is_of_what_programs_can_have(machine):
    whole = machine.puppet().open().total()
    assert granted(machine, "--memory 12.5%")["cards"][0][1] == whole // 8 // MiB * MiB


@pytest.mark.parametrize(
    ("option", "values", "remedy"),
    [
        ("--memory", ["0", "-1", "4x", "4,5G", "1e3", "0%", "101%", "nan%", "9" * 30], "4GiB, 4Gi"),
        ("--compute", ["101", "-1", "0.3", "half"], "1 to 100"),
        ("--priority", ["high", "1.5", "1000001"], "integer"),
        ("--name", ["../up", ".hidden", "n" * 64], "letters"),
        ("--gpu", ["1", "-1", "0,", "0,0", "GPU-", "first"], "The cards are:\n  0  GPU-"),
        ("--gpu", ["MIG-0b1e2c3d"], "not MIG devices"),
        ("--simulate", ["24GiB", "0x1GiB", "2x", "2xbig"], "COUNTxSIZE"),
        ("--simulate", ["17x1GiB"], "1 to 16 cards"),
    ],
)
def test_a_bad_value_is_refused_with_the_accepted_forms(machine, option, values, remedy):
    for value in values:
        message = refusal(machine, f"{option}={value}")
        assert f'{option} "{value}"' in message and remedy in message
    assert left_behind(machine) == []


def test_bad_usage_is_aliquots_own_failure(machine):
    assert "--memroy" in refusal(machine, "--memroy=4g")
    assert "--memory" in refusal(machine, "--memory 1g --memory 2g")
    assert "no command" in refusal(machine, "--memory 1g", [])


def test_the_commands_words_are_passed_untouched(machine):
    words = ["--memory", "--help", "[a,b]", "", "--", "++", "load", "a b\n", "é"]
    show = python("import json, sys; print(json.dumps(sys.argv[1:]))", *words)
    assert json.loads(run(machine, "", show).stdout) == words
    without_dashes = machine.aliquot("run", "--borrow", "--priority", "-3", *show)
    assert json.loads(without_dashes.stdout) == words


@pytest.mark.parametrize(
    ("options", "policy", "priority", "expected"),
    [
        ("", None, None, ("force", "1")),
        ("--borrow --priority -2", None, None, ("borrow", "-2")),
        ("", "disable", 5, ("disable", "5")),
        ("--borrow --priority 0", "force", 5, ("borrow", "0")),
    ],
)
def test_variables_are_the_defaults_of_policy_and_priority(
    machine, options, policy, priority, expected
):
    env = {"GPU_CORE_UTILIZATION_POLICY": policy, "CUDA_TASK_PRIORITY": priority}
    grant = granted(machine, options, env=env)
    assert (grant["policy"], grant["priority"]) == expected
    assert not env.keys() & environment(machine, options, env=env).keys()


def test_cards_are_named_by_index_or_uuid_in_the_order_given(machine):
    machine.simulate("3x8GiB")
    uuids = [machine.uuid(card) for card in range(3)]

    def cards(options, visible=None):
        grant = granted(machine, options, env={"CUDA_VISIBLE_DEVICES": visible})
        return [uuids.index(card[0]) for card in grant["cards"]]

    assert cards(f"--gpu 2,{uuids[0]}") == [2, 0]
    assert cards("--gpu all") == [0, 1, 2]
    assert cards("", f"{uuids[2]}, 1") == [2, 1]
    assert cards("", "1,-1,2") == [1]
    assert cards("--gpu 2", "1") == [2]
    assert "names no card" in refusal(machine, "", env={"CUDA_VISIBLE_DEVICES": ""})
    assert environment(machine, "--gpu 2,1")["CUDA_VISIBLE_DEVICES"] == "0,1"

    puppet = machine.puppet(under=machine.aliquot_run("--gpu", "2,1")).open(0)
    puppet.alloc(GiB)
    assert [machine.used(card) > GiB for card in range(3)] == [False, False, True]


def test_the_library_is_preloaded_first_and_once(machine):
    library = str(machine.build.library)
    shown = environment(machine, "", env={"LD_PRELOAD": f"libm.so.6 {library}:libz.so.1"})
    assert shown["LD_PRELOAD"] == f"{library}:libm.so.6:libz.so.1"


@pytest.mark.parametrize("folder", ["my tools", "a:b", "a;b"])
def test_it_works_from_a_folder_that_the_loader_would_misread(machine, folder):
    machine.build = machine.build.copy_to(machine.folder / folder)
    under = machine.aliquot_run("--simulate", "1x24GiB", "--memory", "2GiB")
    assert machine.puppet(NO_DRIVER, under).open().total() == 2 * GiB


def test_nothing_runs_without_the_library(machine):
    machine.share_build()
    machine.build.library.unlink()
    assert "libaliquot.so" in refusal(machine, "--memory 1g")


def test_a_relative_runtime_directory_survives_a_change_of_directory(machine):
    shown = environment(machine, "", env={"ALIQUOT_RUNTIME_DIR": "runtime"})
    assert shown["ALIQUOT_RUNTIME_DIR"] == str(machine.runtime)


def test_without_a_driver_it_suggests_the_simulator_and_does_not_choose_it(machine):
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine has a driver")
    assert "--simulate 2x24GiB" in refusal(machine, "--memory 1g", env=NO_DRIVER)


def test_runs_share_a_simulated_machine_which_goes_with_the_last(machine):
    first = hold(machine, "--simulate 1x8GiB", env=NO_DRIVER)
    assert first.stderr == "aliquot: using simulated cards (1x8GiB), not a GPU\n"
    second = machine.puppet(NO_DRIVER, machine.aliquot_run("--simulate", "1x8192m")).open()
    second.alloc(6 * GiB)
    first.finish()
    assert "no room" in refusal(machine, "--simulate 1x8g --memory 4g", env=NO_DRIVER)
    second.process.finish()
    assert left_behind(machine) == []


def test_the_callers_simulator_state_is_used_and_kept(machine):
    state = machine.env["ALIQUOT_SIM_STATE"]
    assert environment(machine, "--simulate 1x24GiB")["ALIQUOT_SIM_STATE"] == state
    assert os.path.exists(state)


@pytest.mark.parametrize(
    ("compiler", "warning"),
    [
        ("gcc", None),
        ("gcc -static", "statically linked"),
        pytest.param(
            "musl-gcc", "uses musl", marks=pytest.mark.unsanitized("musl cannot load the library")
        ),
    ],
)
def test_a_program_that_cannot_be_limited_runs_with_a_warning(machine, compiler, warning):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"needs {compiler}")
    program, script = machine.folder / "program", machine.folder / "script"
    source = b"int main(void) { return 7; }"
    subprocess.run([*compiler.split(), "-xc", "-", "-o", program], input=source, check=True)
    script.write_text(f"#! {program} -x\n")
    script.chmod(0o755)
    for command in (program, script):
        result = run(machine, "", [command])
        assert result.returncode == 7, result.stderr
        assert warning in result.stderr if warning else result.stderr == ""


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_a_set_user_id_program_gets_a_warning(machine):
    program = shutil.copy("/bin/true", machine.folder)
    os.chown(program, 4001, 4001)
    os.chmod(program, 0o4700)
    assert "is set-user-ID" in run(machine, "", [program]).stderr
