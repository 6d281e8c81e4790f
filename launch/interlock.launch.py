"""Runs "interlock up" for one deployment. Each node takes its names and keys from the signed bundle."""

import os
import shutil

from ament_index_python.packages import get_package_prefix
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction


def generate_launch_description():
    return LaunchDescription([
        DeclareLaunchArgument('dir', description='The deployment folder, made by "interlock init".'),
        DeclareLaunchArgument('driver', default_value='', description='rclnodejs or cyclonedds.'),
        DeclareLaunchArgument(
            'nodes', default_value='all', description='A comma-separated list of: all, runtime, adapters, adapter ids.'),
        DeclareLaunchArgument(
            'namespace', default_value='', description='Refuse to start unless the manifest has this namespace.'),
        DeclareLaunchArgument('http_port', default_value='', description="The port of the runtime's status page."),
        OpaqueFunction(function=start_supervisor),
    ])


def start_supervisor(context):
    given = context.launch_configurations
    interlock = os.path.join(get_package_prefix('interlock_bringup'), 'lib', 'interlock_bringup', 'interlock')
    command = [
        interlock, 'up',
        '--dir', os.path.abspath(os.path.expanduser(given['dir'])),
        '--nodes', given['nodes'],
        *option('--driver', given['driver']),
        *option('--namespace', given['namespace'] or given.get('ros_namespace', '')),
        *option('--http-port', given['http_port']),
    ]
    # ros2 launch leaves its processes running when it gets SIGTERM or SIGKILL, so the kernel tells them instead.
    tether = ['setpriv', '--pdeathsig', 'TERM'] if shutil.which('setpriv') else []
    # The delay lets the nodes of a killed supervisor stop their targets and leave.
    return [ExecuteProcess(
        name='interlock', cmd=[*tether, *command], output='screen',
        respawn=True, respawn_delay=2.0, on_exit=fail_on_refusal)]


def option(flag, value):
    return [flag, value] if value else []


def fail_on_refusal(event, context):
    if event.returncode > 0 and not context.is_shutdown:
        raise RuntimeError('"interlock up" could not start. Its reason is above.')
