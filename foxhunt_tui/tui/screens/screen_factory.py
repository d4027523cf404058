"""Select the initial screen for a job."""

from foxhunt_tui.state.job_monitor import JobMonitor
from foxhunt_tui.tui.screens.compare import CompareScreen
from foxhunt_tui.tui.screens.dashboard import DashboardScreen
from foxhunt_tui.tui.screens.job_screen import JobScreen


def create_job_screen(monitor: JobMonitor) -> JobScreen:
    if monitor.job.directory.study.exists():
        from foxhunt_tui.tui.screens.study import StudyScreen

        return StudyScreen(monitor)
    if monitor.job.is_temporary:
        return CompareScreen(monitor)
    return DashboardScreen(monitor)
